#pragma once

#include <vector>

#include "libsample/profile/table.h"

namespace opsample {

// A function with those that call it and those that it calls. A sample counts once on an edge,
// however often its stack crosses it.
struct CallBlock {
  Row function;
  std::vector<Row> callers{};
  std::vector<Row> callees{};
};

std::vector<CallBlock> build_call_graph(const Profile& profile, const Grouping& grouping);

}  // namespace opsample
