#pragma once

// Tells a leak from other live memory, by how it changes over its process's life.

#include <vector>

#include "libsample/profile/profile.h"

namespace opsample {

// In the order of suspicion.
enum class Trend {
  kGrowing,
  kUnclear,      // it grew in the second half, but not steadily
  kFreedAtExit,  // it kept growing, but was given back as the process ended
  kSteady,       // a cache that is full, or memory that is held until exit
  kTooShort,     // its process was seen too briefly to tell
};

struct LevelChange {
  Nanoseconds time{};
  std::int64_t bytes = 0;
  std::int64_t samples = 0;
};

struct Growth {
  Trend trend = Trend::kSteady;
  std::int64_t bytes = 0;    // by which its floor rose over `time`
  Interval time{};           // the second half of the life
  std::int64_t reached = 0;  // the bytes at the end, before any clean-up
  Nanoseconds rose_until{};  // when it had nearly all of them for good
};

// `changes` are one process's at one place, in the order of time. `distance` is the mean number of
// bytes between samples.
Growth judge_growth(const std::vector<LevelChange>& changes, HeapSpan life, std::uint64_t distance);

}  // namespace opsample
