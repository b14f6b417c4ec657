#pragma once

#include "libsample/profile/profile.h"
#include "libsample/profile/selection.h"

namespace opsample {

inline constexpr std::string_view kNoWaits =
    "the session has no off-CPU time; record with `operf --off-cpu` or `opctl --start --off-cpu`";

// The words for thread states, in their order.
const std::vector<std::string>& state_names();
inline std::string_view state_name(ThreadState state) {
  return state_names().at(static_cast<std::size_t>(state));
}

// The index of the event `off-cpu`.
std::optional<std::size_t> wait_event(const Profile& profile);

// Whether a thread in this state has work to do: it runs, or waits for a CPU, a lock or a disk.
inline bool is_at_work(ThreadState state) {
  return state == ThreadState::kRunning || state == ThreadState::kRunnable ||
         state == ThreadState::kLock || state == ThreadState::kDisk;
}

// Whether threads were blocked, and none of those waits has a cause.
bool lacks_causes(const Profile& profile);

// For ranking waits. It has a new first column, with the part of the first in which threads were at
// work, and each entry's destination is its cause unless it has one. It points into `profile`.
Profile with_work_first(const Profile& profile);

// Whether a row of such a profile is one of idle threads: little of its time is at work, and little
// of all such time is in it.
bool is_idle_row(CostsView costs, CostsView total);

// The rest are for a named profile.

// Tells waits for a condition from those for a lock, and keeps those of the selected causes.
void select_causes(Profile& profile, const Selection& selection);

// By its name, so also where it is linked in.
bool is_standard_library(const Function& function);

// The kernel, and the libraries that programs wait through.
bool is_waiting_machinery(const Function& function);

// A wait or a system call.
bool is_in_a_call(const Entry& entry, const Profile& profile);

// Every wait ends in the scheduler, and every system call in the C library, which tells nobody
// anything. This makes a caller the place of both.
enum class WaitPlace { kFirstInUserSpace, kFirstInOwnCode };
void move_waits_to(WaitPlace place, Profile& profile);

// Leaves three events: time on a CPU and off it together, and then each alone. Throws if the
// profile lacks either.
void join_wall_clock(Profile& profile);

}  // namespace opsample
