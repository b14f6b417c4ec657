#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/store/rows.h"

namespace opsample {

struct TimeSpan {
  WallTime start{};
  WallTime end{};

  Nanoseconds length() const { return end - start; }
};

// A time as users give it. Most forms mean something only beside a recording.
class Moment {
 public:
  // Takes "10s" from the start, "-5m" from the end, "14:30:05" or "2025-03-01 14:30", in local time
  // unless a Z follows. Throws a UsageError that names `what`.
  static Moment parse(std::string_view text, std::string_view what);
  static Moment at(WallTime time) { return {Kind::kDated, time.time_since_epoch()}; }
  static Moment before_end(Nanoseconds span) { return {Kind::kBeforeEnd, span}; }

  WallTime within(TimeSpan recording) const;
  // Empty unless it was parsed.
  const std::string& as_typed() const { return text_; }

 private:
  enum class Kind { kAfterStart, kBeforeEnd, kLocalTimeOfDay, kUtcTimeOfDay, kDated };

  Moment(Kind kind, Nanoseconds value) : kind_(kind), value_(value) {}
  static Moment read(std::string_view text, std::string_view what);
  WallTime on_nearest_day(TimeSpan recording) const;

  Kind kind_;
  Nanoseconds value_;
  std::string text_;
};

struct TimeRange {
  std::optional<Moment> since{};
  std::optional<Moment> until{};

  bool is_whole() const { return !since && !until; }
};

// Samples have no finer time than their slice's, so a range takes the slices whose middle it holds;
// if it holds none, the one that it overlaps most.
struct ChosenSlices {
  std::vector<SliceRow> slices;
  TimeSpan span;  // the range, moved to the slices' edges; not longer than 0 if it misses them all
};
ChosenSlices choose_slices(std::vector<SliceRow> slices, const TimeRange& range,
                           TimeSpan recording);

}  // namespace opsample
