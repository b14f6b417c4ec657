#include "libsample/query/open_profile.h"

#include <malloc.h>

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/units.h"
#include "libsample/cli/progress.h"
#include "libsample/profile/heap.h"
#include "libsample/profile/operations.h"
#include "libsample/profile/own_code.h"
#include "libsample/profile/runtimes.h"
#include "libsample/profile/script_frames.h"
#include "libsample/profile/session_source.h"
#include "libsample/profile/waits.h"
#include "libsample/query/fleet_source.h"
#include "libsample/query/script_notices.h"
#include "libsample/symbols/image_symbols.h"

namespace opsample {
namespace {

bool lacks_stacks(const Profile& profile) {
  return profile.callers.empty() && !profile.entries.empty() && !wait_event(profile);
}

// Which image a wait, a call or an allocation is in can be told only once its stack has names.
bool is_placed_by_names(const Profile& profile) {
  return wait_event(profile) || has_heap(profile) || has_syscalls(profile);
}

// Allocations have stacks even where the CPU's samples were recorded without.
void note_column_without_stacks(Profile& profile) {
  if (!has_heap(profile) || profile.callers.empty() || profile.total().front().is_zero() ||
      !profile.stack_endings(0).empty())
    return;
  profile.notices.push_back(
      fmt::format("only the heap's events have stacks: choose one, as with --event=heap-live; for "
                  "those of {}, record with -g too",
                  profile.columns.front().row.name));
}

bool is_in_own_program_without_lines(const Entry& entry) {
  const CodeImage& program = *entry.task->application;
  return is_stand_in(entry.site->function()) && !is_installed_path(program.row.path) &&
         program.symbols && !program.symbols->has_lines();
}

void move_to_own_code(Profile& profile, const std::string& pattern) {
  constexpr double kMostWithoutANotice = 50;
  const bool lacks_names = std::ranges::any_of(profile.entries, [](const Entry& entry) {
    return entry.site->function().reason == kNotInAPerfMap;
  });
  charge_own_code(profile, OwnCode(profile, pattern));
  std::uint64_t without = 0;
  for (const Entry& entry : profile.entries)
    without += entry.column == 0 && is_stand_in(entry.site->function()) ? entry.cost.weight : 0;
  if (without == 0) return;
  const double share = percent_of(without, profile.total().front().weight);
  if (share >= 1 && pattern.empty() &&
      std::ranges::any_of(profile.entries, is_in_own_program_without_lines))
    profile.notices.emplace_back(
        "without debug information, code of yours that is inlined into a library's templates "
        "counts as the library's; build with -g");
  if (share <= kMostWithoutANotice) return;
  if (lacks_names) {
    profile.notices.push_back(
        fmt::format("{:.1f}% has no frame that is known to be yours: generated code has no names, "
                    "and `opreport -l` says how to get them",
                    share));
    return;
  }
  const char* instead = profile.languages.empty()
                            ? "--tree in its place shows the calls"
                            : "--frames=script in its place counts every script";
  profile.notices.push_back(
      pattern.empty()
          ? fmt::format("{:.1f}% has no frame that lies outside the system's and the packages' "
                        "folders; --own-code=NAME counts an installed program or package as yours, "
                        "and {}",
                        share, instead)
          : fmt::format("{:.1f}% has no frame that matches --own-code; `opreport -l --children` "
                        "lists the functions",
                        share));
}

bool has_frames_to_choose(const Profile& profile) {
  return !profile.languages.empty() || profile.frames == ShownFrames::kScript;
}

// Only the session can tell that a word names a script, and then more of it is needed.
Profile load_with_scripts(const ReportRequest& request, Detail detail) {
  SampleSources sources;
  if (request.fleet) sources.push_back(std::make_shared<FleetSource>(*request.fleet));
  for (const std::string& file : request.session_files)
    sources.push_back(std::make_shared<SessionSource>(file));
  detail.frames =
      request.frames.value_or(request.own_code ? ShownFrames::kMixed : ShownFrames::kNative);
  Profile profile = load_profile(sources, request.selection, detail);
  if (detail.follows_scripts() || !names_a_script(profile, request.selection)) return profile;
  detail.frames = request.frames.value_or(ShownFrames::kMixed);
  detail.selects_scripts = true;
  return load_profile(sources, request.selection, detail);
}

void select_by_names(Profile& profile, const ReportRequest& request, bool shows_stacks) {
  const Selection& selection = request.selection;
  const bool has_waits = wait_event(profile).has_value();
  if (has_waits) select_causes(profile, selection);
  if (has_heap(profile)) charge_allocators_callers(profile);
  const bool had_entries = !profile.entries.empty();
  keep_focused(profile, request.edits);
  if ((has_waits || has_syscalls(profile)) && (!shows_stacks || !selection.kernel) &&
      selection.user)
    move_waits_to(shows_stacks ? WaitPlace::kFirstInUserSpace : WaitPlace::kFirstInOwnCode,
                  profile);
  if (is_placed_by_names(profile) && (!profile.entries.empty() || !had_entries))
    select_images(profile, selection);
  explain_missing_python(profile);
  if (has_frames_to_choose(profile)) {
    find_runtimes(profile);
    keep_shown_frames(profile);
  }
  if (request.own_code) move_to_own_code(profile, *request.own_code);
  if (!profile.entries.empty()) select_symbols(profile, selection);
  edit_paths(profile, request.edits);
  if (profile.entries.empty() && !selection.may_be_empty)
    throw Error(
        "--focus, --ignore and --hide leave no samples; `opreport -l --children` lists the "
        "functions");
}

}  // namespace

Profile open_profile(const ReportRequest& request, Detail detail, Names names) {
  // A profile is many small objects, and a heap that grows by 128 KiB spends its time in the
  // kernel.
  ::mallopt(M_TOP_PAD, 16 << 20);
  const Selection& selection = request.selection;
  const bool shows_stacks = (detail.stacks && !detail.flat_waits) || request.own_code;
  detail.stacks |= request.edits.needs_stacks() || request.own_code;
  detail.code |= detail.stacks || selection.needs_code();
  std::optional<Progress> progress;
  if (request.shows_progress) progress.emplace("reading the samples");
  Profile profile = load_with_scripts(request, detail);
  if (detail.operations && !detail.stacks) {
    select_images(profile, selection);
    return profile;
  }
  const bool is_native = profile.frames == ShownFrames::kNative;
  if (request.own_code) require_stacks(profile, detail);
  if (!wait_event(profile) && !(selection.causes.empty() && selection.excluded_causes.empty()))
    throw Error("{}", kNoWaits);
  if (!is_placed_by_names(profile)) select_images(profile, selection);
  if (names != Names::kNone || selection.needs_names() || detail.stacks ||
      is_placed_by_names(profile) || (!is_native && has_frames_to_choose(profile))) {
    Naming naming = request.naming;
    naming.lines = names == Names::kLines || request.own_code;
    naming.only_own_lines = request.own_code == "" && !request.edits.needs_stacks();
    naming.progress = progress ? &*progress : nullptr;
    name_code(profile, naming);
    select_by_names(profile, request, shows_stacks);
  } else {
    explain_missing_python(profile);
  }
  if (!profile.languages.empty() && !request.frames && !request.own_code) {
    if (is_native) {
      suggest_script_frames(profile);
    } else if (names == Names::kLines && !detail.stacks) {
      suggest_charging_scripts(profile);
    }
  }
  if (request.wall_clock) join_wall_clock(profile);
  if (detail.stacks && lacks_stacks(profile)) profile.notices.emplace_back(kNoStacks);
  if (detail.stacks) note_column_without_stacks(profile);
  return profile;
}

void require_stacks(const Profile& profile, Detail detail) {
  if (detail.stacks && lacks_stacks(profile)) throw Error("{}", kNoStacks);
}

}  // namespace opsample
