#include "libsample/profile/load_profile.h"

#include <algorithm>
#include <filesystem>
#include <limits>

#include <absl/container/flat_hash_map.h>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/profile/image_catalog.h"
#include "libsample/store/session_reader.h"

namespace opsample {
namespace {

// Adds one session to a profile.
class SessionLoader {
 public:
  SessionLoader(const std::string& path, const Selection& selection, Profile& profile,
                ImageCatalog& catalog)
      : path_(path), session_(path), selection_(selection), profile_(profile), catalog_(catalog) {}

  void load(Detail detail) {
    std::ranges::copy(session_.rows<RunRow>(), std::back_inserter(profile_.runs));
    load_events();
    catalog_.begin_session(session_, std::filesystem::absolute(path_).parent_path());
    for (const FrameRow& frame : session_.rows<FrameRow>()) frames_[frame.id] = {frame};
    for (const ProcessRow& process : session_.rows<ProcessRow>())
      processes_[process.id] = {process};

    if (detail.stacks) load_stacks();
    const bool needs_counts = detail.threads || detail.cpus || !callers_.empty();
    session_.for_each_total([&](const TotalRow& total) {
      const auto event = at(events_, total.event);
      if (!event) return;
      Process& process = at(processes_, total.process);
      profile_.events[*event].stored += total.cost.samples;
      if (process.row.idle && !selection_.idle) profile_.events[*event].idle += total.cost.samples;
      if (!needs_counts)
        add(*event, process.task, process, nullptr, kUnknownCpu, total.frame, nullptr,
            scaled(total.event, total.cost));
    });
    if (needs_counts) load_counts(detail);
  }

 private:
  // A task that has been judged; null if it is not selected.
  using Judged = std::optional<const Task*>;
  struct Process {
    ProcessRow row;
    Judged task{};
  };
  struct Thread {
    ThreadRow row;
    Judged task{};
  };
  struct Place {
    FrameRow row;
    const Site* site = nullptr;
  };

  template <class Map>
  typename Map::mapped_type& at(Map& rows, typename Map::key_type id) const {
    const auto found = rows.find(id);
    if (found == rows.end())
      throw Error("{} is damaged: it refers to a row that it lacks; record again", path_);
    return found->second;
  }

  void load_events() {
    for (const EventRow& row : session_.rows<EventRow>()) {
      std::optional<std::size_t>& index = events_[row.id];
      if (!selection_.selects(row)) continue;
      if (running_share(row) < 1) running_shares_[row.id] = running_share(row);
      const auto known = std::ranges::find_if(
          profile_.events, [&](const EventTotals& event) { return event.row.name == row.name; });
      index = static_cast<std::size_t>(known - profile_.events.begin());
      if (known == profile_.events.end()) {
        profile_.events.push_back({row});
      } else {
        known->row.counted += row.counted;
        known->row.enabled += row.enabled;
        known->row.running += row.running;
      }
    }
    for (const LossRow& row : session_.rows<LossRow>()) {
      const auto event = at(events_, row.event);
      if (!event) continue;
      Loss& loss = profile_.events[*event].losses[row.cause];
      loss = {loss.samples + row.samples, loss.duration + row.duration,
              loss.incidents + row.incidents};
    }
  }

  void load_stacks() {
    for (const StackRow& row : session_.rows<StackRow>()) {
      Caller caller{.ending = row.ending.value_or(StackEnding::kWhole)};
      if (row.parent != StackId{}) {
        caller = {at(callers_, row.parent), site_of(row.frame), at(callers_, row.parent)->ending};
      } else if (caller.ending != StackEnding::kWhole) {
        caller.site = catalog_.truncation();
      }
      callers_[row.id] = &profile_.callers.emplace_back(caller);
    }
  }

  void load_counts(Detail detail) {
    absl::flat_hash_map<ThreadId, Thread> threads;
    for (const ThreadRow& thread : session_.rows<ThreadRow>()) threads[thread.id] = {thread};
    const SliceId last{std::numeric_limits<std::int64_t>::max()};
    session_.for_each_count(SliceId{}, last, [&](const CountRow& count) {
      const auto event = at(events_, count.key.event);
      if (!event || !selection_.selects(count.key.cpu)) return;
      Thread& thread = at(threads, count.key.thread);
      Process& process = at(processes_, thread.row.process);
      add(*event, detail.threads ? thread.task : process.task, process,
          detail.threads ? &thread.row : nullptr, detail.cpus ? count.key.cpu : kUnknownCpu,
          count.key.frame,
          detail.stacks && count.key.stack != StackId{} ? at(callers_, count.key.stack) : nullptr,
          scaled(count.key.event, count.cost));
    });
  }

  void add(std::size_t event, Judged& task, const Process& process, const ThreadRow* thread,
           Cpu cpu, FrameId frame, const Caller* callers, Cost cost) {
    if (!task) task = make_task(process.row, thread);
    if (*task == nullptr) return;
    const Site* site = site_of(frame);
    if (site->image->row.kind == ImageKind::kExcluded) return;
    const auto [known, is_new] =
        entries_.try_emplace({event, *task, cpu, site, callers}, profile_.entries.size());
    if (is_new) profile_.entries.push_back({event, *task, cpu, site, callers});
    profile_.entries[known->second].cost += cost;
  }

  // The weight that the event would have had with a counter of its own.
  Cost scaled(EventId event, Cost cost) const {
    const auto share = running_shares_.find(event);
    if (share != running_shares_.end())
      cost.weight = static_cast<std::uint64_t>(static_cast<double>(cost.weight) / share->second);
    return cost;
  }

  const Site* site_of(FrameId frame) {
    Place& place = at(frames_, frame);
    if (place.site == nullptr) place.site = catalog_.site(place.row);
    return place.site;
  }

  const Task* make_task(const ProcessRow& process, const ThreadRow* thread) {
    if (process.idle && !selection_.idle) return nullptr;
    Task task{.pid = process.pid, .process_name = process.name};
    if (thread != nullptr) {
      task.tid = thread->tid;
      task.thread_name = thread->name;
      task.cgroup = thread->cgroup;
    }
    if (!selection_.selects(task)) return nullptr;
    task.application = catalog_.application_of(process);
    return &profile_.tasks.emplace_back(std::move(task));
  }

  const std::string& path_;
  SessionReader session_;
  const Selection& selection_;
  Profile& profile_;
  ImageCatalog& catalog_;
  absl::flat_hash_map<EventId, std::optional<std::size_t>> events_;
  absl::flat_hash_map<EventId, double> running_shares_;
  absl::flat_hash_map<FrameId, Place> frames_;
  absl::flat_hash_map<ProcessId, Process> processes_;
  absl::flat_hash_map<std::tuple<std::size_t, const Task*, Cpu, const Site*, const Caller*>,
                      std::size_t>
      entries_;
  absl::flat_hash_map<StackId, const Caller*> callers_;
};

void check_has_samples(const Profile& profile, const std::vector<std::string>& files,
                       const Selection& selection) {
  std::uint64_t stored = 0;
  std::uint64_t idle = 0;
  for (const EventTotals& event : profile.events) {
    stored += event.stored;
    idle += event.idle;
  }
  if (profile.events.empty() && !profile.runs.empty() &&
      (!selection.events.empty() || !selection.periods.empty())) {
    throw Error("the session has no such event; `opctl --sessions` shows the events of each");
  }
  if (stored == 0) {
    throw Error(
        "{} has no samples; if a daemon is running, `opctl --dump` stores its latest. Otherwise "
        "record with `operf COMMAND` or `opctl --start`",
        join(files, " and "));
  }
  if (stored == idle)
    throw Error("the CPUs were idle in all {}; --idle shows them", counted(idle, "sample"));
}

}  // namespace

Profile load_profile(const std::vector<std::string>& session_files, const Selection& selection,
                     Detail detail) {
  detail.threads |= selection.needs_threads();
  detail.cpus |= !selection.cpus.empty();
  Profile profile;
  ImageCatalog catalog(profile.images);
  for (const std::string& path : session_files)
    SessionLoader(path, selection, profile, catalog).load(detail);
  catalog.mark_builds();
  check_has_samples(profile, session_files, selection);
  select_images(profile, selection);
  if (profile.entries.empty())
    throw Error("no samples match; select less strictly. `opreport` shows them all");
  return profile;
}

}  // namespace opsample
