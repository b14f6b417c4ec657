#pragma once

#include <string>
#include <vector>

#include "libsample/store/rows.h"

namespace opsample::self_test {

// The samples at one place with one stack.
struct Observation {
  // The sampled function, and then its callers. The workload's are named from its own symbols and
  // the kernel's from the session; all others are empty.
  std::vector<std::string> functions;
  bool is_in_kernel = false;
  StackEnding ending = StackEnding::kWhole;
  Cost cost;
};

struct Observations {
  RunRow run;
  EventRow event;
  std::vector<Observation> samples;
  std::string kernel_problem;  // why the kernel has no names
  std::uint64_t lost_samples = 0;
  Nanoseconds throttled{};
};

// Reads a recording of the workload without the code that reports use, so that each checks the
// other, and so that it works on a board that has no opreport.
Observations observe(const std::string& session, const std::string& workload);

}  // namespace opsample::self_test
