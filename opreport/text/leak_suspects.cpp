#include "opreport/text/leak_suspects.h"

#include <algorithm>
#include <map>

#include <absl/container/flat_hash_map.h>

namespace opsample {
namespace {

// A path with fewer says little by itself.
constexpr std::int64_t kSamplesToStandAlone = 8;

// The live bytes of one path in one process.
struct History {
  const Task* task = nullptr;
  std::vector<LevelChange> changes{};
  Cost live{};
  Growth growth{};

  void add(const std::vector<LevelChange>& more, Cost sum) {
    changes.insert(changes.end(), more.begin(), more.end());
    live += sum;
  }
};

// Each process is judged alone: what short ones hold at their ends adds up as steadily as a leak.
using ProcessName = std::tuple<const CodeImage*, Pid, Nanoseconds>;
using Histories = std::map<std::pair<ProcessName, ProgramPath>, History>;

Histories read_histories(const Profile& profile) {
  Histories histories;
  absl::flat_hash_map<std::tuple<const Task*, const Site*, const Caller*>, History*> known;
  for (const Entry& entry : profile.entries) {
    const Task& task = *entry.task;
    History*& history = known[{&task, entry.site, entry.callers}];
    if (history == nullptr) {
      history = &histories[{{task.application, task.pid, task.heap.time.start}, path_of(entry)}];
      history->task = &task;
    }
    const Interval slice = profile.slices[entry.slice];
    history->add({{slice.start + slice.length() / 2, static_cast<std::int64_t>(entry.cost.weight),
                   static_cast<std::int64_t>(entry.cost.samples)}},
                 entry.cost);
  }
  return histories;
}

void judge(History& history, const Profile& profile) {
  HeapSpan life = history.task->heap;
  life.has_ended &= life.time.end <= profile.time.end;
  life.time = {std::max(life.time.start, profile.time.start),
               std::min(life.time.end, profile.time.end)};
  std::ranges::stable_sort(history.changes, {}, &LevelChange::time);
  history.growth = judge_growth(history.changes, life, profile.columns.front().row.period);
}

// A leak in a recursive function is spread thinly over many paths. So the thin ones that begin with
// the same `depth` frames are judged together, and become one if that shows growth.
void pool_thin_paths(Histories& histories, std::size_t depth, const Profile& profile) {
  std::map<Histories::key_type, std::vector<Histories::iterator>> pools;
  for (auto each = histories.begin(); each != histories.end(); ++each) {
    auto [process, path] = each->first;
    const History& history = each->second;
    if (static_cast<std::int64_t>(history.live.samples) >= kSamplesToStandAlone) continue;
    path.resize(std::min(path.size(), depth));
    pools[{process, path}].push_back(each);
  }
  for (const auto& [key, members] : pools) {
    if (members.size() < 2) continue;
    History pool{members.front()->second.task};
    for (const auto member : members) pool.add(member->second.changes, member->second.live);
    judge(pool, profile);
    if (pool.growth.trend != Trend::kGrowing) continue;
    for (const auto member : members) histories.erase(member);
    History& joined = histories.try_emplace(key, History{pool.task}).first->second;
    joined.add(pool.changes, pool.live);
    judge(joined, profile);
  }
}

}  // namespace

std::vector<Suspect> find_suspects(const Profile& profile) {
  Histories histories = read_histories(profile);
  for (auto& [key, history] : histories) judge(history, profile);
  for (const std::size_t depth : {3, 1}) pool_thin_paths(histories, depth, profile);

  struct Sum {
    Cost live{};
    Growth growth{.time = {Nanoseconds::max(), Nanoseconds::min()}};
    std::size_t processes = 0;
    std::optional<Nanoseconds> grew_until{};
  };
  std::map<std::tuple<const CodeImage*, ProgramPath, Trend>, Sum> sums;
  for (const auto& [key, history] : histories) {
    const auto& [trend, bytes, time, reached, rose_until] = history.growth;
    if (history.live.is_zero() && trend != Trend::kFreedAtExit) continue;
    Sum& sum = sums[{history.task->application, key.second, trend}];
    sum.live += history.live;
    sum.growth.bytes += bytes;
    sum.growth.time = {std::min(sum.growth.time.start, time.start),
                       std::max(sum.growth.time.end, time.end)};
    sum.growth.reached += reached;
    if (trend == Trend::kSteady && rose_until > time.start && 10 * bytes > reached)
      sum.grew_until = std::max(sum.grew_until, std::optional(rose_until));
    ++sum.processes;
  }
  std::vector<Suspect> suspects;
  for (const auto& [key, sum] : sums) {
    const auto& [application, path, trend] = key;
    const double rate = trend < Trend::kSteady ? static_cast<double>(sum.growth.bytes) /
                                                     in_seconds(sum.growth.time.length())
                                               : 0;
    suspects.push_back({application, path, trend, sum.live, rate, sum.processes,
                        std::max(static_cast<std::uint64_t>(sum.growth.reached), sum.live.weight),
                        sum.grew_until});
  }
  std::ranges::stable_sort(suspects, {}, [](const Suspect& suspect) {
    return std::tuple(suspect.trend, -suspect.bytes_a_second, ~suspect.live.weight);
  });
  return suspects;
}

}  // namespace opsample
