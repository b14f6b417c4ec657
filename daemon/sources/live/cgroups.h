#pragma once

#include <vector>

#include "daemon/sources/records.h"

namespace opsample {

// The cgroups that exist now, under the ids that samples give them.
std::vector<CgroupNamed> list_cgroups();

}  // namespace opsample
