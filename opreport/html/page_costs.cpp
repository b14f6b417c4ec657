#include "opreport/html/page_costs.h"

#include <algorithm>
#include <numeric>

#include "libsample/base/add_up.h"
#include "libsample/base/format.h"
#include "libsample/base/parallel.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/waits.h"

namespace opsample {
namespace {

constexpr std::size_t kMostThreads = 200;
constexpr std::size_t kMostProcesses = 100;
constexpr std::size_t kMostBuckets = 400;
constexpr std::size_t kMostEntries = 1'200'000;

struct Spent {
  PageIndex track;
  PageIndex node;
  std::uint32_t climb;
  std::uint64_t weight;
};

using ThreadIndices = absl::flat_hash_map<const Task*, PageIndex>;

struct SeenThread {
  const Task* task;  // with its last name
  double importance = 0;
};

// In a comparison ids mean nothing, and the name is all.
std::vector<SeenThread> find_threads(const PageSubject& subject, ThreadIndices& indices) {
  const Costs totals = subject.profile.total();
  std::map<std::tuple<Pid, Tid, std::string_view, std::string_view>, PageIndex> by_identity;
  std::vector<SeenThread> threads;
  for (const Entry& entry : subject.profile.entries) {
    const Task& task = *entry.task;
    const auto [known, is_new] = indices.try_emplace(&task);
    if (is_new) {
      using Identity = decltype(by_identity)::key_type;
      const Identity identity = subject.comparison != nullptr
                                    ? Identity{{}, {}, task.thread_name, task.process_name}
                                    : Identity{task.pid, task.tid, "", task.process_name};
      known->second = intern_row(by_identity, identity, threads, {&task});
      const Task*& latest = threads[known->second].task;
      if (task.row > latest->row) latest = &task;
    }
    // Threads that only sleep are the first to lose their own tracks.
    threads[known->second].importance +=
        percent_of(entry.cost.weight, totals[entry.column].weight) /
        (is_at_work(entry.state) ? 1 : 1000);
  }
  return threads;
}

// Returns each name's index. Those past the limit share the last.
std::map<std::string_view, PageIndex> choose_processes(const std::vector<SeenThread>& threads,
                                                       bool has_ids, PageCosts& costs) {
  std::map<std::string_view, std::pair<double, std::set<Pid>>> by_name;
  for (const SeenThread& thread : threads) {
    auto& [importance, pids] = by_name[thread.task->process_name];
    importance += thread.importance;
    pids.insert(has_ids ? thread.task->pid : Pid{});
  }
  std::vector<std::pair<double, std::string_view>> ranked;
  for (const auto& [name, process] : by_name) ranked.emplace_back(-process.first, name);
  std::ranges::sort(ranked);
  std::map<std::string_view, PageIndex> indices;
  for (const auto& [rank, name] : ranked) {
    const std::set<Pid>& pids = by_name[name].second;
    if (costs.processes.size() <= kMostProcesses) {
      const bool is_the_rest = costs.processes.size() == kMostProcesses;
      costs.processes.push_back({is_the_rest ? "[other processes]" : std::string(name), 0,
                                 pids.size() == 1 && !is_the_rest ? *pids.begin() : Pid{}});
    }
    costs.processes.back().count += pids.size();
    indices[name] = static_cast<PageIndex>(costs.processes.size() - 1);
  }
  return indices;
}

ThreadIndices choose_threads(const PageSubject& subject, PageCosts& costs) {
  const bool has_ids = subject.comparison == nullptr;
  ThreadIndices indices;
  const std::vector<SeenThread> threads = find_threads(subject, indices);
  const auto processes = choose_processes(threads, has_ids, costs);
  std::vector<PageIndex> order(threads.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](PageIndex thread) { return threads[thread].importance; });
  std::vector<PageIndex> tracks(threads.size());
  std::map<PageIndex, PageIndex> shared_tracks;  // by process
  std::map<PageIndex, std::size_t> sharers;
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    const Task& task = *threads[order[rank]].task;
    const PageIndex process = processes.at(task.process_name);
    PageIndex& track = tracks[order[rank]];
    if (rank < kMostThreads) {
      track = static_cast<PageIndex>(costs.threads.size());
      costs.threads.push_back(
          {task.thread_name, process, has_ids ? task.pid : Pid{}, has_ids ? task.tid : Tid{}});
      continue;
    }
    track = intern_row(shared_tracks, process, costs.threads, {"", process});
    costs.threads[track].name = counted(++sharers[track], "other thread");
  }
  if (threads.size() > kMostThreads) {
    costs.left_out.push_back(
        fmt::format("Only the {} busiest threads have tracks of their own; select others with "
                    "`--thread` or `--process`",
                    kMostThreads));
  }
  for (auto& [task, index] : indices) index = tracks[index];
  return indices;
}

// Returns how many entries are left.
std::size_t merge_equal(std::vector<std::vector<Spent>>& buckets) {
  const auto key_of = [](const Spent& spent) {
    return std::pair(std::uint64_t{spent.track} << 32 | spent.node, spent.climb);
  };
  parallel_for(buckets.size(),
               [&](std::size_t bucket) { add_up_equal(buckets[bucket], key_of, &Spent::weight); });
  std::size_t entries = 0;
  for (const auto& bucket : buckets) entries += bucket.size();
  return entries;
}

void widen_until_few(std::vector<std::vector<Spent>>& buckets, PageCosts& costs) {
  const Nanoseconds finest = costs.axis.step;
  while (merge_equal(buckets) > kMostEntries && buckets.size() > 1) {
    std::vector<std::vector<Spent>> wider((buckets.size() + 1) / 2);
    for (std::size_t bucket = 0; bucket < buckets.size(); ++bucket)
      std::ranges::copy(std::exchange(buckets[bucket], {}), std::back_inserter(wider[bucket / 2]));
    buckets = std::move(wider);
    costs.axis = {costs.axis.start, 2 * costs.axis.step, buckets.size()};
  }
  if (costs.axis.step == finest) return;
  costs.left_out.push_back(
      fmt::format("To keep the page small, time can be selected only in steps of {}; `--since` and "
                  "`--until` give a finer page of a part",
                  format_duration(costs.axis.step)));
}

void pack(const std::vector<std::vector<Spent>>& buckets, PageCosts& costs) {
  for (PageIndex bucket = 0; bucket < buckets.size(); ++bucket) {
    PageIndex last_node = 0;
    for (const Spent& spent : buckets[bucket]) {
      if (costs.groups.empty() || costs.groups.back().bucket != bucket ||
          costs.groups.back().track != spent.track) {
        costs.groups.push_back({bucket, spent.track, 0});
        last_node = 0;
      }
      ++costs.groups.back().entries;
      const std::uint64_t period = costs.tracks[spent.track].period;
      costs.entries.push_back({spent.node - std::exchange(last_node, spent.node), spent.climb,
                               spent.weight / period, spent.weight % period});
    }
  }
}

}  // namespace

PageCosts make_page_costs(const PageSubject& subject, const PageCalls& calls) {
  // The sides of a comparison begin together.
  const std::vector<PageSubject::Series> columns = subject.columns();
  Interval time = subject.new_side().time;
  std::vector<Interval> slices = subject.new_side().slices;
  if (subject.comparison != nullptr) {
    const Profile& old_side = subject.comparison->old_side();
    time.end = std::max(time.end, time.start + old_side.time.length());
    std::ranges::copy(old_side.slices, std::back_inserter(slices));
  }
  PageCosts costs{time, axis_for(time, slices, kMostBuckets)};
  const ThreadIndices threads = choose_threads(subject, costs);

  absl::flat_hash_map<std::tuple<PageIndex, std::size_t, ThreadState, bool>, PageIndex> tracks;
  std::vector<std::vector<Spent>> buckets(costs.axis.columns);
  for (std::size_t index = 0; index < subject.profile.entries.size(); ++index) {
    const Entry& entry = subject.profile.entries[index];
    const auto& [event, is_old, side] = columns[entry.column];
    const PageIndex thread = threads.at(entry.task);
    const std::uint64_t period =
        std::max<std::uint64_t>(subject.profile.columns[entry.column].row.period, 1);
    const PageIndex track = intern_row(tracks, {thread, event, entry.state, is_old}, costs.tracks,
                                       {thread, event, entry.state, is_old, period});
    const Interval slice = side->slices[entry.slice];
    const Nanoseconds middle = slice.start + slice.length() / 2 - side->time.start + time.start;
    const auto bucket = std::clamp<std::int64_t>((middle - costs.axis.start) / costs.axis.step, 0,
                                                 std::ssize(buckets) - 1);
    const PageStack& stack = calls.stack_of(index);
    buckets[static_cast<std::size_t>(bucket)].push_back(
        {track, stack.node, stack.climb, entry.cost.weight});
  }
  widen_until_few(buckets, costs);
  pack(buckets, costs);
  return costs;
}

}  // namespace opsample
