#pragma once

#include "libsample/base/types.h"

namespace opsample {

// Where slices of time end. Edges lie at whole widths from the beginning, however often a dump has
// ended a slice early.
struct SliceGrid {
  static constexpr Nanoseconds kWidth = std::chrono::seconds(1);
  static constexpr Nanoseconds kLongerInBacklog = std::chrono::seconds(9);
  // A recording begins with narrow slices, so that a short one has a timeline too.
  static constexpr Nanoseconds kNarrowWidth = std::chrono::milliseconds(100);
  static constexpr Nanoseconds kTimeInNarrowSlices = std::chrono::seconds(20);

  MonotonicTime began{};

  MonotonicTime edge_at_or_before(MonotonicTime time) const {
    return began + (time - began) / width_at(time) * width_at(time);
  }
  MonotonicTime edge_after(MonotonicTime time) const {
    return edge_at_or_before(time) + width_at(time);
  }
  Nanoseconds width_at(MonotonicTime time) const {
    return time - began < kTimeInNarrowSlices ? kNarrowWidth : kWidth;
  }
};

}  // namespace opsample
