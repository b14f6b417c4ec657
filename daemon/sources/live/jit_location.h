#pragma once

#include <optional>

#include "daemon/images/image.h"

namespace opsample {

// Where a running process would write its perf map; nothing if it has gone.
std::optional<JitMapLocation> find_jit_map(Pid pid, Tid tid);

}  // namespace opsample
