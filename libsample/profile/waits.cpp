#include "libsample/profile/waits.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"

namespace opsample {
namespace {

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> beginnings) {
  return std::ranges::any_of(beginnings,
                             [&](std::string_view start) { return text.starts_with(start); });
}

// Without the underscores of an internal name, or the bracket before a Rust method's type.
std::string_view bare(std::string_view name) {
  return name.substr(std::min(name.find_first_not_of("_<"), name.size()));
}

// To the kernel these are futexes as locks are, but they wait for work, and not for their turn.
bool waits_for_condition(const Function& function) {
  return starts_with_any(bare(function.name), {"pthread_cond_",
                                               "pthread_join",
                                               "pthread_clockjoin",
                                               "pthread_timedjoin",
                                               "pthread_barrier_wait",
                                               "sem_wait",
                                               "sem_timedwait",
                                               "sem_clockwait",
                                               "new_sem_wait",
                                               "cnd_",
                                               "thrd_join",
                                               "std::condition_variable",
                                               "std::thread::join",
                                               "std::__atomic_futex_unsigned_base",
                                               "std::sys::sync::condvar",
                                               "std::thread::park",
                                               "std::thread::thread::Thread>::park",
                                               "std::sys::sync::thread_parking",
                                               "std::sys::unix::locks::futex_condvar",
                                               "runtime.futex",
                                               "gomp_barrier_wait",
                                               "gomp_team_barrier_wait"});
}

// Calls `stop` with each site of the stack, the innermost first, and the callers above it.
template <class Stop>
void walk_up(const Entry& entry, Stop stop) {
  if (stop(*entry.site, entry.callers)) return;
  for (const Caller* caller = entry.callers; caller != nullptr && caller->parent != nullptr;
       caller = caller->parent) {
    if (stop(*caller->site, caller->parent)) return;
  }
}

class Verdicts {
 public:
  explicit Verdicts(bool (*test)(const Function&)) : test_(test) {}

  bool operator()(const Site& site) {
    const auto [verdict, is_new] = verdicts_.try_emplace(&site.function());
    if (is_new) verdict->second = test_(site.function());
    return verdict->second;
  }

 private:
  bool (*test_)(const Function&);
  absl::flat_hash_map<const Function*, bool> verdicts_;
};

}  // namespace

const std::vector<std::string>& state_names() {
  static const std::vector<std::string> names{"running", "runnable", "lock",  "disk",
                                              "network", "sleep",    "child", "other",
                                              "unknown", "condition"};
  return names;
}

std::optional<std::size_t> wait_event(const Profile& profile) {
  const auto found = std::ranges::find_if(
      profile.columns, [](const Column& event) { return event.row.kind == EventKind::kWaits; });
  return found == profile.columns.end()
             ? std::nullopt
             : std::optional<std::size_t>(found - profile.columns.begin());
}

bool lacks_causes(const Profile& profile) {
  return std::ranges::all_of(profile.entries,
                             [](const Entry& entry) {
                               return entry.state == ThreadState::kRunning ||
                                      entry.state == ThreadState::kRunnable ||
                                      entry.state == ThreadState::kUnknown;
                             }) &&
         std::ranges::count(profile.entries, ThreadState::kUnknown, &Entry::state) > 0;
}

Profile with_work_first(const Profile& profile) {
  Profile ranked;
  ranked.columns = profile.columns;
  ranked.columns.insert(ranked.columns.begin(), profile.columns.front());
  for (Entry entry : profile.entries) {
    if (entry.destination == nullptr) entry.destination = &state_names()[raw(entry.state)];
    if (entry.column == 0 && is_at_work(entry.state)) ranked.entries.push_back(entry);
    ++entry.column;
    ranked.entries.push_back(entry);
  }
  return ranked;
}

bool is_idle_row(CostsView costs, CostsView total) {
  // A large pool's threads add up to some waiting for a CPU merely by being woken.
  const double least_that_matters = percent_of(costs[0].weight, costs[1].weight) < 5 ? 25 : 5;
  return 2 * costs[0].weight < costs[1].weight &&
         percent_of(costs[0].weight, total[0].weight) < least_that_matters;
}

bool is_standard_library(const Function& function) {
  // A template's name may begin with its return type, and its mangled name doesn't.
  return starts_with_any(function.mangled,
                         {"_ZNSt", "_ZNKSt", "_ZSt", "_ZN9__gnu_cxx", "_ZN3std"}) ||
         bare(function.name).starts_with("std::");
}

bool is_waiting_machinery(const Function& function) {
  const ImageRow& image = function.image->row;
  if (is_kernel_code(image.kind) || image.kind == ImageKind::kVdso) return true;
  if (starts_with_any(base_name(image.path),
                      {"libc.so", "libc-2", "libpthread", "librt.so", "libstdc++", "libc++",
                       "ld-linux", "ld-musl", "libgomp"}))
    return true;
  // The same libraries where they are linked in, or not inlined.
  return is_standard_library(function) ||
         starts_with_any(bare(function.name),
                         {"gthread_", "pthread_", "lll_", "futex_abstimed_", "libc_"});
}

void select_causes(Profile& profile, const Selection& selection) {
  Verdicts is_machinery(is_waiting_machinery);
  Verdicts is_for_condition(waits_for_condition);
  for (Entry& entry : profile.entries) {
    if (entry.state != ThreadState::kLock) continue;
    walk_up(entry, [&](const Site& site, const Caller*) {
      if (is_for_condition(site)) entry.state = ThreadState::kCondition;
      return entry.state == ThreadState::kCondition || !is_machinery(site);
    });
  }
  const bool had_no_causes = lacks_causes(profile);
  std::erase_if(profile.entries, [&](const Entry& entry) {
    if (entry.state == ThreadState::kRunning) return false;
    return (!selection.causes.empty() && std::ranges::count(selection.causes, entry.state) == 0) ||
           std::ranges::count(selection.excluded_causes, entry.state) > 0;
  });
  if (had_no_causes && profile.entries.empty() && !selection.may_be_empty)
    throw Error(
        "the waits have no causes, as when they are recorded without privilege; record with `sudo "
        "operf --off-cpu`");
}

bool is_in_a_call(const Entry& entry, const Profile& profile) {
  return entry.state != ThreadState::kRunning ||
         profile.columns[entry.column].row.kind == EventKind::kSyscalls;
}

void move_waits_to(WaitPlace place, Profile& profile) {
  Verdicts is_machinery(is_waiting_machinery);
  for (Entry& entry : profile.entries) {
    if (!is_in_a_call(entry, profile)) continue;
    // A thread that has no code of its own keeps its first place in user space, or in the kernel.
    walk_up(Entry(entry), [&](const Site& site, const Caller* callers) {
      if (is_kernel_code(site.image->row.kind)) return false;
      const bool is_the_place = place == WaitPlace::kFirstInUserSpace || !is_machinery(site);
      if (is_the_place || is_kernel_code(entry.site->image->row.kind))
        std::tie(entry.site, entry.callers) = std::pair(&site, callers);
      return is_the_place;
    });
  }
}

void join_wall_clock(Profile& profile) {
  const auto waits = wait_event(profile);
  const auto clock = std::ranges::find_if(profile.columns, [](const Column& event) {
    return event.row.measures_time() && !event.shows_time;
  });
  if (!waits) throw Error("{}", kNoWaits);
  if (clock == profile.columns.end())
    throw UsageError("--wall joins two events; select no single one with it");
  const auto running = static_cast<std::size_t>(clock - profile.columns.begin());

  Column wall = *clock;
  wall.row.name = "wall-clock";
  wall.row.kind = EventKind::kWallClock;
  wall.stored += profile.columns[*waits].stored;
  wall.losses.clear();
  profile.columns = {wall, *clock, profile.columns[*waits]};
  for (Column& event : profile.columns) event.shows_time = true;
  for (Entry entry : std::exchange(profile.entries, {})) {
    if (entry.column != running && entry.column != *waits) continue;
    for (const std::size_t event :
         {std::size_t{entry.column == running ? 1U : 2U}, std::size_t{0}}) {
      entry.column = event;
      profile.entries.push_back(entry);
    }
  }
}

}  // namespace opsample
