#pragma once

#include <optional>

#include "daemon/images/image.h"

namespace opsample {

// Whether it is jit-PID.dump. A runtime maps that file, so that profilers hear of it.
bool is_named_as_jitdump(const std::string& path);
// Whether that file is named after the thread's process, and belongs to its user or to root.
bool is_own_jitdump(const std::string& path, const struct stat& file, Tid tid);

// Where a running process would write its perf map; nothing if it has gone.
std::optional<JitMapLocation> find_jit_map(Pid pid, Tid tid);

}  // namespace opsample
