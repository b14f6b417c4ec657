#pragma once

#include <string>
#include <vector>

#include "libsample/base/types.h"

namespace opsample {

std::vector<Cpu> online_cpus();
// With those that are offline.
std::vector<Cpu> present_cpus();
// The start of /proc/cpuinfo. Reading all of it takes a while.
std::string first_cpu_info();
// All that are online if none is wanted. Throws for one that is not online.
std::vector<Cpu> choose_cpus(const std::vector<Cpu>& wanted);

}  // namespace opsample
