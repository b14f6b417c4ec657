#include "libsample/profile/load_profile.h"

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/heap.h"
#include "libsample/profile/operations.h"
#include "libsample/profile/waits.h"

namespace opsample {
namespace {

[[noreturn]] void reject_events(const Selection& selection, Detail detail) {
  const auto asks_for = [&](std::string_view start) {
    return std::ranges::any_of(selection.events, [&](const std::string& event) {
      return lower_case(event).starts_with(start);
    });
  };
  if (asks_for(kOffCpu)) throw Error("{}", kNoWaits);
  if (asks_for("heap-")) throw Error("{}", kNoHeap);
  if (asks_for(kSyscalls)) throw Error("{}", kNoSyscalls);
  if (asks_for(kDiskRequests) && detail.operations) throw Error("{}", kNoDiskRequests);
  if (asks_for(kDiskRequests))
    throw UsageError("disk requests have no places in the code; `opreport --io` shows them");
  throw Error("the session has no such event; `opctl --sessions` shows the events of each");
}

void check_has_samples(const Profile& profile, const SampleSources& sources,
                       const Selection& selection, Detail detail) {
  std::uint64_t stored = 0;
  std::uint64_t idle = 0;
  for (const Column& event : profile.columns) {
    stored += event.stored;
    idle += event.idle;
  }
  if (profile.columns.empty() && !profile.runs.empty() &&
      (!selection.events.empty() || !selection.periods.empty() || !selection.unit_masks.empty()))
    reject_events(selection, detail);
  const auto has_no_cpus = [](const Column& event) {
    return event.row.is_of_heap() || event.row.is_of_operations();
  };
  if (!selection.cpus.empty() && !profile.columns.empty() &&
      std::ranges::all_of(profile.columns, has_no_cpus))
    throw UsageError("{} is not recorded by CPU; leave out --cpu",
                     profile.columns.front().row.name);
  if (stored == 0 && detail.operations && !profile.columns.empty()) {
    if (selection.may_be_empty) return;
    throw Error("{}",
                profile.columns.front().row.kind == EventKind::kDiskRequests
                    ? "no request reached a disk: all was in the page cache, or is not yet written "
                      "back; `opreport --syscalls` shows the calls"
                    : "no system call has ended in the recording; record for longer");
  }
  // Calls have their time even where none had its stack taken.
  if (has_syscalls(profile) && !profile.entries.empty()) return;
  const bool is_only_heap =
      has_heap(profile) &&
      std::ranges::all_of(profile.columns, &EventRow::is_of_heap, &Column::row);
  if (is_only_heap && !profile.has_allocations && !selection.is_live)
    throw Error("{}", kNoAllocations);
  if (stored == 0 && !selection.is_live && !is_only_heap) {
    std::vector<std::string> names;
    for (const auto& source : sources) names.push_back(source->name());
    throw Error(
        "{} has no samples; if a daemon is running, `opctl --dump` stores its latest. Otherwise "
        "record with `operf COMMAND` or `opctl --start`, or give a saved one as session:NAME",
        join(names, " and "));
  }
  if (!selection.is_live && profile.is_time_selected && profile.time.length() <= Nanoseconds{}) {
    throw Error(
        "the recording runs for {} from {}, and the selected time lies outside it; `opreport "
        "--timeline` shows it all",
        format_duration(profile.recorded), format_local_time(profile.origin));
  }
  if (is_only_heap && stored == 0 && profile.entries.empty() && !selection.may_be_empty)
    throw Error("no sampled block is live at that time; --event=heap-peak shows when most were");
  if (stored == idle && !selection.may_be_empty && !is_only_heap)
    throw Error("the CPUs were idle in all {}; --idle shows them", counted(idle, "sample"));
}

}  // namespace

Profile load_profile(const SampleSources& sources, const Selection& selection, Detail detail) {
  Profile profile;
  profile.is_time_selected = !selection.time.is_whole();
  profile.frames = detail.frames;
  ImageCatalog catalog(profile.images, detail.frames);
  for (const auto& source : sources) source->add_to(profile, catalog, selection, detail);
  catalog.mark_builds();
  check_has_samples(profile, sources, selection, detail);
  if (has_heap(profile) && !profile.has_allocations) profile.notices.emplace_back(kNoAllocations);
  if (profile.columns.size() == 1 && profile.columns.front().row.kind == EventKind::kPeakBytes &&
      (profile.time.start > Nanoseconds{} || detail.heap_changes)) {
    profile.notices.emplace_back(
        "heap-peak is the most since each process began; --timeline --event=heap-live shows what "
        "was live at each time");
  }
  return profile;
}

}  // namespace opsample
