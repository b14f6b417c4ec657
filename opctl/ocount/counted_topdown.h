#pragma once

#include "libsample/events/topdown.h"
#include "opctl/ocount/count_table.h"

namespace opsample {

// The top-down shares of the whole, or of one CPU or thread.
struct CountedTopDown {
  std::optional<int> place;
  std::optional<TopDownShares> shares{};
  std::string why_withheld{};
};

// None unless the table has a model.
std::vector<CountedTopDown> topdown_of(const CountTable& table);

}  // namespace opsample
