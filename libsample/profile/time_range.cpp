#include "libsample/profile/time_range.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ctime>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

// Each takes what it has read off the front of `text`, and nothing if it fails.
bool take_fields(std::string& text, const char* format, std::tm& fields) {
  std::tm read = fields;
  const char* rest = ::strptime(text.c_str(), format, &read);
  if (rest == nullptr) return false;
  fields = read;
  text = std::string(rest);
  return true;
}

Nanoseconds take_fraction(std::string& text) {
  double fraction = 0;
  if (text.starts_with('.')) {
    const char* rest =
        std::from_chars(text.data(), text.data() + text.size(), fraction, std::chars_format::fixed)
            .ptr;
    text = std::string(rest);
  }
  return Nanoseconds(std::llround(fraction * 1e9));
}

WallTime time_of(std::tm fields, bool is_utc) {
  fields.tm_isdst = -1;
  return WallTime(std::chrono::seconds(is_utc ? ::timegm(&fields) : std::mktime(&fields)));
}

Nanoseconds overlap(const SliceRow& slice, TimeSpan span) {
  return std::min(slice.ended, span.end) - std::max(slice.started, span.start);
}

}  // namespace

Moment Moment::parse(std::string_view text, std::string_view what) {
  Moment moment = read(text, what);
  moment.text_ = text;
  return moment;
}

Moment Moment::read(std::string_view text, std::string_view what) {
  constexpr int kLastYear = 2261 - 1900;  // that 64 bits of nanoseconds reach
  std::string rest = lower_case(trim(text));
  if (rest == "now") return at(wall_now());
  if (constexpr std::string_view kAgo = " ago"; rest.ends_with(kAgo)) {
    if (const auto span = read_duration(rest.substr(0, rest.size() - kAgo.size())))
      return at(wall_now() - *span);
  }
  std::tm fields{};
  const bool has_date = take_fields(rest, "%Y-%m-%d", fields);
  if (has_date && rest.starts_with('t')) rest.erase(0, 1);
  const bool has_seconds = take_fields(rest, " %H:%M:%S", fields);
  if (has_seconds || take_fields(rest, " %H:%M", fields) || has_date) {
    const Nanoseconds fraction = has_seconds ? take_fraction(rest) : 0ns;
    const bool is_utc = trim(rest) == "z" || trim(rest) == "utc";
    if ((is_utc || rest.empty()) && !has_date) {
      return {is_utc ? Kind::kUtcTimeOfDay : Kind::kLocalTimeOfDay,
              fields.tm_hour * 1h + fields.tm_min * 1min + fields.tm_sec * 1s + fraction};
    }
    if ((is_utc || rest.empty()) && fields.tm_year >= 70 && fields.tm_year <= kLastYear)
      return at(time_of(fields, is_utc) + fraction);
  } else if (const auto span = read_duration(
                 rest.substr(rest.starts_with('-') || rest.starts_with('+') ? 1 : 0))) {
    return {rest.starts_with('-') ? Kind::kBeforeEnd : Kind::kAfterStart, *span};
  }
  throw UsageError(
      "{} takes a time from the start (10s), from the end (-5m) or on the clock (14:30:05, "
      "'2025-03-01 14:30'), not '{}'",
      what, text);
}

WallTime Moment::within(TimeSpan recording) const {
  switch (kind_) {
    case Kind::kAfterStart: return recording.start + value_;
    case Kind::kBeforeEnd: return recording.end - value_;
    case Kind::kDated: return WallTime(value_);
    default: return on_nearest_day(recording);
  }
}

// Of several days on which the recording has that time, the last.
WallTime Moment::on_nearest_day(TimeSpan recording) const {
  const bool is_utc = kind_ == Kind::kUtcTimeOfDay;
  const std::time_t end = std::chrono::system_clock::to_time_t(recording.end);
  const std::chrono::hh_mm_ss clock(value_);
  std::vector<WallTime> candidates;
  for (const int day : {1, 0, -1}) {
    std::tm fields{};
    is_utc ? ::gmtime_r(&end, &fields) : ::localtime_r(&end, &fields);
    fields.tm_mday += day;
    fields.tm_hour = static_cast<int>(clock.hours().count());
    fields.tm_min = static_cast<int>(clock.minutes().count());
    fields.tm_sec = static_cast<int>(clock.seconds().count());
    candidates.push_back(time_of(fields, is_utc) + clock.subseconds());
  }
  return std::ranges::min(candidates, {}, [&](WallTime time) {
    return std::max({recording.start - time, time - recording.end, 0ns});
  });
}

ChosenSlices choose_slices(std::vector<SliceRow> slices, const TimeRange& range,
                           TimeSpan recording) {
  const TimeSpan asked{range.since ? range.since->within(recording) : recording.start,
                       range.until ? range.until->within(recording) : recording.end};
  if (range.since && range.until && asked.end <= asked.start) {
    throw UsageError("the time range is empty: it runs from {} to {}; make its end the later",
                     format_local_time(asked.start), format_local_time(asked.end));
  }
  ChosenSlices chosen{{},
                      {std::max(asked.start, recording.start), std::min(asked.end, recording.end)}};
  std::erase_if(slices, [&](const SliceRow& slice) {
    return slice.ended <= asked.start || slice.started >= asked.end;
  });
  for (const SliceRow& slice : slices) {
    const WallTime middle = slice.started + (slice.ended - slice.started) / 2;
    if (middle < asked.start) {
      chosen.span.start = slice.ended;
    } else if (middle >= asked.end) {
      chosen.span.end = slice.started;
    } else {
      chosen.slices.push_back(slice);
      chosen.span = {std::min(chosen.span.start, slice.started),
                     std::max(chosen.span.end, slice.ended)};
    }
  }
  if (chosen.span.length() > 0ns || slices.empty()) return chosen;
  const SliceRow nearest =
      std::ranges::max(slices, {}, [&](const SliceRow& slice) { return overlap(slice, asked); });
  return {{nearest}, {nearest.started, nearest.ended}};
}

}  // namespace opsample
