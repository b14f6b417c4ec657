#pragma once

#include <vector>

#include "daemon/sources/records.h"

namespace opsample {

// The compiled BPF functions that are loaded now; none without CAP_SYS_ADMIN. The kernel writes
// records for those that come later.
std::vector<Mapped> list_bpf_functions();

}  // namespace opsample
