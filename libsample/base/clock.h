#pragma once

#include <ctime>

#include "libsample/base/types.h"

namespace opsample {

// For the clocks that std::chrono lacks: CPU time, and the time since boot.
inline Nanoseconds read_clock(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + Nanoseconds(time.tv_nsec);
}

}  // namespace opsample
