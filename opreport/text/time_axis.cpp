#include "opreport/text/time_axis.h"

#include <algorithm>
#include <array>

namespace opsample {

Axis axis_for(Interval time, std::span<const Interval> slices, std::size_t most_columns) {
  using namespace std::chrono_literals;
  constexpr auto kSteps =
      std::to_array<Nanoseconds>({100ms, 200ms, 500ms, 1s,    2s, 5s, 10s, 15s, 30s, 1min, 2min,
                                  5min,  10min, 15min, 30min, 1h, 2h, 3h,  6h,  12h, 24h});
  Nanoseconds least =
      time.length() / static_cast<std::int64_t>(std::max<std::size_t>(most_columns, 2) - 1);
  for (const Interval& slice : slices) least = std::max(least, slice.length() * 99 / 100);
  const auto* found = std::ranges::lower_bound(kSteps, least);
  const Nanoseconds step =
      found != kSteps.end() ? *found : std::chrono::ceil<std::chrono::days>(least);
  const Nanoseconds start = (time.start + 1ms) / step * step;
  return {start, step,
          static_cast<std::size_t>(std::max<std::int64_t>((time.end - start - 1ms) / step, 0) + 1)};
}

}  // namespace opsample
