#pragma once

#include <algorithm>
#include <span>

#include "libsample/profile/profile.h"

namespace opsample {

// Columns of a round width.
struct Axis {
  Nanoseconds start;
  Nanoseconds step;
  std::size_t columns;

  Nanoseconds at(std::size_t column) const {
    return start + step * static_cast<std::int64_t>(column);
  }
  // The one that holds the middle, or is nearest to it.
  std::size_t column_of(Interval time) const {
    const std::int64_t column = (time.start + time.length() / 2 - start) / step;
    return std::min(static_cast<std::size_t>(std::max<std::int64_t>(column, 0)), columns - 1);
  }
};

// A column is never narrower than a slice, whose samples could lie anywhere within it.
Axis axis_for(Interval time, std::span<const Interval> slices, std::size_t most_columns);

}  // namespace opsample
