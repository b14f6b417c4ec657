#pragma once

#include <string>

namespace opsample {

// The PMU, permissions, limits, tracefs and kernel symbols, each restriction with its cure.
std::string machine_check_text();

}  // namespace opsample
