#include "libsample/profile/heap_levels.h"

#include <algorithm>
#include <set>

#include <absl/container/flat_hash_map.h>

namespace opsample {
namespace {

// A free whose allocation has been dropped for --keep must not take the level below zero.
std::uint64_t add_down_to_zero(std::uint64_t& level, std::uint64_t change) {
  if (static_cast<std::int64_t>(level + change) < 0) change = -level;
  level += change;
  return change;
}

void add_twins(const HeapChangeRow& row, SliceId slice, std::vector<CountRow>& counts) {
  if (row.cost.is_zero()) return;
  CountKey key{row.event, row.thread, ThreadState::kRunning, kUnknownCpu, row.frame, row.stack};
  counts.push_back({slice, key, row.cost});
  key.event = blocks_of(row.event);
  counts.push_back({slice, key, {row.cost.samples, row.blocks}});
}

}  // namespace

std::vector<CountRow> read_heap_levels(const SessionReader& session, SliceId last, LevelForm form) {
  std::set<SliceId, std::greater<>> slices{SliceId{}};
  session.for_each<SliceRow>([&](const SliceRow& slice) { slices.insert(slice.id); });
  absl::flat_hash_map<std::tuple<SliceId, EventId, ThreadId, FrameId, StackId>, HeapChangeRow>
      levels;
  std::vector<CountRow> counts;
  session.for_each<HeapChangeRow>([&](HeapChangeRow row) {
    if (row.slice > last) return;
    row.allocated = *slices.lower_bound(std::max(row.allocated, SliceId{}));
    const auto known = levels.try_emplace(
        {row.allocated, row.event, row.thread, row.frame, row.stack},
        HeapChangeRow{{}, row.allocated, row.event, row.thread, row.frame, row.stack});
    HeapChangeRow& level = known.first->second;
    row.cost = {add_down_to_zero(level.cost.samples, row.cost.samples),
                add_down_to_zero(level.cost.weight, row.cost.weight)};
    row.blocks = add_down_to_zero(level.blocks, row.blocks);
    if (level.cost.is_zero()) levels.erase(known.first);
    if (form == LevelForm::kChanges) add_twins(row, row.slice, counts);
  });
  if (form == LevelForm::kChanges) return counts;
  for (const auto& [key, level] : levels) add_twins(level, level.allocated, counts);
  std::ranges::sort(counts, {}, [](const CountRow& row) { return std::tie(row.slice, row.key); });
  return counts;
}

}  // namespace opsample
