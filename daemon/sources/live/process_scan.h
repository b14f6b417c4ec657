#pragma once

#include <optional>

#include "daemon/sources/live/live_images.h"
#include "daemon/sources/records.h"

namespace opsample {

// A running process, as /proc shows it; nothing if it has gone.
std::optional<Record> scan_process(Pid pid, LiveImages& images);

}  // namespace opsample
