#pragma once

#include <optional>

#include "daemon/live/live_images.h"
#include "daemon/records.h"

namespace opsample {

// A running process, as /proc shows it; nothing if it has gone.
std::optional<Record> scan_process(Pid pid, LiveImages& images);

}  // namespace opsample
