#include "libsample/profile/session_times.h"

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/base/units.h"

namespace opsample {
namespace {

void note_loss(const std::vector<SliceRow>& slices, WallTime origin, SliceDetail lost,
               std::string_view what, Profile& profile) {
  const auto last =
      std::ranges::find_if(slices.rbegin(), slices.rend(), [&](const SliceRow& slice) {
        return slice.detail >= lost && slice.detail != SliceDetail::kDropped;
      });
  if (last == slices.rend()) return;
  profile.notices.push_back(
      fmt::format("to fit --max-size, up to {} {}; --since={} leaves that time out",
                  format_local_time(last->ended), what, format_offset(last->ended - origin)));
}

SliceId last_slice_before(const SessionReader& session, TimeSpan span) {
  SliceId last{};
  session.for_each<SliceRow>([&](const SliceRow& slice) {
    if (span.length() > Nanoseconds{} &&
        slice.started + (slice.ended - slice.started) / 2 < span.end)
      last = slice.id;
  });
  return last;
}

// Returns whether there is any time in `span`.
bool add_span(TimeSpan span, TimeSpan recording, Profile& profile) {
  profile.recorded = std::max(profile.recorded, recording.length());
  Interval& time = profile.time;
  const bool is_first = time.length() <= Nanoseconds{};
  if (is_first) profile.origin = recording.start;
  if (span.length() <= Nanoseconds{}) return false;
  ++profile.sessions;
  const Interval own{span.start - recording.start, span.end - recording.start};
  time = is_first ? own : Interval{std::min(time.start, own.start), std::max(time.end, own.end)};
  return true;
}

}  // namespace

SessionTimes add_session_times(const SessionReader& session, const Selection& selection,
                               Detail detail, Profile& profile) {
  const std::vector<RunRow> runs = session.rows<RunRow>();
  if (runs.empty()) return {};
  SessionTimes times{static_cast<std::uint32_t>(profile.runs.size())};
  for (const RunRow& run : runs) {
    times.runs[run.id] = static_cast<std::uint32_t>(profile.runs.size());
    profile.runs.push_back(run);
  }

  const TimeSpan recording{std::ranges::min(runs, {}, &RunRow::started).started,
                           std::ranges::max(runs, {}, &RunRow::ended).ended};
  const WallTime origin = recording.start;
  const bool tells_tasks_apart =
      detail.threads || !selection.pids.empty() || !selection.processes.empty();
  ChosenSlices chosen{{}, recording};
  if (!selection.time.is_whole()) {
    chosen = choose_slices(session.rows<SliceRow>(), selection.time, recording);
  } else if (detail.times || detail.cpus || detail.operations || tells_tasks_apart) {
    chosen.slices = session.rows<SliceRow>();
  }
  if (detail.cpus)
    note_loss(chosen.slices, origin, SliceDetail::kWithoutCpus, "samples have no CPU", profile);
  if (tells_tasks_apart) {
    note_loss(chosen.slices, origin, SliceDetail::kWithoutExitedThreads,
              "each application's exited threads are one, called [exited]", profile);
  }
  if (detail.operations) {
    note_loss(chosen.slices, origin, SliceDetail::kWithoutStacks,
              "calls and requests have no targets", profile);
  }
  for (const SliceRow& slice : chosen.slices) {
    times.slices[slice.id] = static_cast<std::uint32_t>(profile.slices.size());
    if (detail.times && slice.detail != SliceDetail::kDropped)
      profile.slices.push_back({slice.started - origin, slice.ended - origin});
  }
  times.origin = origin;
  if (!selection.time.is_whole()) times.last = last_slice_before(session, chosen.span);
  times.is_reached = add_span(chosen.span, recording, profile) || selection.time.is_whole();
  return times;
}

}  // namespace opsample
