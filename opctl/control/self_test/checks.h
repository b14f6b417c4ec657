#pragma once

// Each check compares what was measured of the workload with what is known of it.

#include <string>

#include "libsample/base/child.h"
#include "opctl/control/self_test/observations.h"

namespace opsample::self_test {

enum class Verdict {
  kRight,
  kWrong,
  kSkipped,  // the machine doesn't permit it, or gave too little to judge by
};

struct Finding {
  Verdict verdict;
  std::string detail;
};

Finding check_sampling(const Observations& seen, const ChildExit& workload);
Finding check_shares(const Observations& seen);
// `report` is the run of `opreport -l --no-header`.
Finding check_names(const Observations& seen, const CapturedRun& report);
Finding check_stacks(const Observations& seen);
Finding check_kernel_names(const Observations& seen);
Finding check_count(std::string_view event, double count, std::uint64_t expected);

}  // namespace opsample::self_test
