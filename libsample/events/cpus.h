#pragma once

#include <vector>

#include "libsample/base/types.h"

namespace opsample {

std::vector<Cpu> online_cpus();
// With those that are offline.
std::vector<Cpu> present_cpus();
// All that are online if none is wanted. Throws for one that is not online.
std::vector<Cpu> choose_cpus(const std::vector<Cpu>& wanted);

}  // namespace opsample
