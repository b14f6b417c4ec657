#pragma once

#include "opfleet/server/fleet.h"

namespace opsample {

// From now on, nothing before `time` counts. Its room comes back a whole day at a time.
void expire(Fleet& fleet, WallTime time);

}  // namespace opsample
