#include "opreport/html/page_costs.h"

#include <algorithm>
#include <numeric>

#include "libsample/base/add_up.h"
#include "libsample/base/format.h"
#include "libsample/base/parallel.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"

namespace opsample {
namespace {

constexpr std::size_t kMostThreads = 200;
constexpr std::size_t kMostBuckets = 400;
constexpr std::size_t kMostEntries = 1'200'000;

struct Spent {
  PageIndex track;
  PageIndex node;
  std::uint32_t climb;
  std::uint64_t weight;
};

using ThreadIndices = absl::flat_hash_map<const Task*, PageIndex>;

// A thread goes by its last name. In a comparison ids mean nothing, and the name is all.
ThreadIndices choose_threads(const PageSubject& subject, PageCosts& costs) {
  const Costs totals = subject.profile.total();
  ThreadIndices indices;
  std::map<std::tuple<Pid, Tid, std::string_view, std::string_view>, PageIndex> by_identity;
  std::vector<std::pair<double, const Task*>> threads;
  for (const Entry& entry : subject.profile.entries) {
    const Task& task = *entry.task;
    const auto [known, is_new] = indices.try_emplace(&task);
    if (is_new) {
      using Identity = decltype(by_identity)::key_type;
      const Identity identity = subject.comparison != nullptr
                                    ? Identity{{}, {}, task.thread_name, task.process_name}
                                    : Identity{task.pid, task.tid, "", ""};
      known->second = intern_row(by_identity, identity, threads, {0, &task});
      const Task*& latest = threads[known->second].second;
      if (task.row > latest->row) latest = &task;
    }
    // Threads that only sleep are the first to lose their own tracks.
    const bool is_idle = entry.state > ThreadState::kDisk;
    threads[known->second].first +=
        percent_of(entry.cost.weight, totals[entry.column].weight) / (is_idle ? 1000 : 1);
  }
  std::vector<PageIndex> order(threads.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{},
                           [&](PageIndex thread) { return threads[thread].first; });
  std::vector<PageIndex> ranks(threads.size(), kMostThreads);
  for (PageIndex rank = 0; rank < std::min(order.size(), kMostThreads); ++rank) {
    ranks[order[rank]] = rank;
    Task& task = costs.threads.emplace_back(*threads[order[rank]].second);
    if (subject.comparison != nullptr) std::tie(task.pid, task.tid) = std::pair(Pid{}, Tid{});
  }
  if (threads.size() > kMostThreads) {
    costs.threads.push_back(
        {.thread_name = counted(threads.size() - kMostThreads, "other thread")});
    costs.left_out.push_back(
        fmt::format("Only the {} busiest threads have tracks of their own; select others with "
                    "`--thread` or `--process`",
                    kMostThreads));
  }
  for (auto& [task, index] : indices) index = ranks[index];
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
