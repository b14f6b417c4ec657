#pragma once

// The checks of what is measured rather than sampled. Each runs `operf` as a user would.

#include <string>

#include "opctl/control/self_test/checks.h"

namespace opsample::self_test {

Finding check_waits(const std::string& workload);
Finding check_heap(const std::string& workload);
Finding check_system_calls(const std::string& workload);

}  // namespace opsample::self_test
