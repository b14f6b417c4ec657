#pragma once

#include <optional>

#include "daemon/sources/records.h"

namespace opsample {

// What a thread is doing now, for one that may not switch again for a long time; nothing if it has
// gone, or is a kernel worker with nothing to do. It copies up to `stack_bytes` of a blocked
// thread's user stack.
std::optional<Record> find_thread_state(Pid pid, Tid tid, std::uint32_t stack_bytes);

}  // namespace opsample
