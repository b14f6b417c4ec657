#include "libsample/store/ageing.h"

#include <algorithm>

#include "libsample/store/format.h"
#include "libsample/store/tables.h"

namespace opsample {
namespace {

using enum SliceDetail;

constexpr std::size_t kMostSlicesAtOnce = 10;
constexpr std::size_t kMostCountsAtOnce = 500'000;

SliceDetail after(SliceDetail detail) { return SliceDetail{raw(detail) + 1}; }

}  // namespace

void Ageing::catch_up() {
  Statement slices(database_, select_all<SliceRow>() +
                                  " WHERE id > ? AND id <= (SELECT slice_id FROM rollup) - 2");
  Statement counts(database_,
                   fmt::format("SELECT count(*){} FROM counts WHERE slice_id = ?1",
                               has_table(database_, "operations")
                                   ? " + (SELECT count(*) FROM operations WHERE slice_id = ?1)"
                                   : ""));
  for_each_row<SliceRow>(slices.bind(known_until_), [&](const SliceRow& row) {
    Step& own = step(std::clamp(row.detail, kFull, kDropped));
    Slice& slice = own.slices.emplace_back(Slice{row, 0});
    for (counts.bind(row.id); counts.step();) counts.read(slice.counts);
    own.counts += slice.counts;
    known_until_ = row.id;
    latest_ = std::max(latest_, row.ended);
  });
}

std::size_t Ageing::counts() const {
  std::size_t sum = 0;
  for (const Step& each : steps_) sum += each.counts;
  return sum;
}

// Slices are dropped whole. So once merging has stopped saving rows, no slice may grow beyond a
// quarter of the session's time, or dropping it would lose too much at once.
bool Ageing::may_join(const SliceRow& first, const SliceRow& later) const {
  const auto oldest = std::find_if(steps_.rbegin() + 1, steps_.rend(),
                                   [](const Step& each) { return !each.slices.empty(); });
  const Nanoseconds width = later.ended - first.started;
  return first.run == later.run && width <= widest_ &&
         (joining_gains_ || width <= (latest_ - oldest->slices.front().row.started) / 4);
}

// Merges `count` slices of level `from` into one of level `to`. If the levels differ, the slices
// must be the oldest of theirs, so that all stay in order of time.
std::size_t Ageing::rewrite(SliceDetail from, std::size_t first, std::size_t count, SliceDetail to,
                            const LivingRows& living) {
  Step& source = step(from);
  const auto begin = source.slices.begin() + static_cast<std::ptrdiff_t>(first);
  const auto end = begin + static_cast<std::ptrdiff_t>(count);
  std::vector<SliceRow> rows;
  std::size_t read = 0;
  for (auto slice = begin; slice != end; ++slice) {
    rows.push_back(slice->row);
    read += slice->counts;
  }
  Transaction transaction(database_);
  const auto [merged, counts] = merger_.merge(rows, to, living);
  transaction.commit();
  const auto gap = source.slices.erase(begin, end);
  step(to).slices.insert(from == to ? gap : step(to).slices.end(), {merged, counts});
  source.counts -= read;
  step(to).counts += counts;
  return std::max<std::size_t>(read, 1);
}

std::size_t Ageing::move_on(SliceDetail from, const LivingRows& living) {
  const std::deque<Slice>& slices = step(from).slices;
  std::size_t taken = 1;
  for (std::size_t counts = slices.front().counts;
       taken < std::min(slices.size(), kMostSlicesAtOnce); ++taken) {
    counts += slices[taken].counts;
    if (counts > kMostCountsAtOnce || !may_join(slices.front().row, slices[taken].row)) break;
  }
  return rewrite(from, 0, taken, after(from), living);
}

std::pair<std::size_t, bool> Ageing::join_narrowest(SliceDetail detail, const LivingRows& living) {
  const std::deque<Slice>& slices = step(detail).slices;
  const auto width_from = [&](std::size_t first) {
    return slices[first + 1].row.ended - slices[first].row.started;
  };
  std::optional<std::size_t> best;
  for (std::size_t first = 0; first + 1 < slices.size(); ++first) {
    if (may_join(slices[first].row, slices[first + 1].row) &&
        (!best || width_from(first) < width_from(*best)))
      best = first;
  }
  if (!best) return {0, false};
  const std::size_t before = step(detail).counts;
  const std::size_t smaller = std::min(slices[*best].counts, slices[*best + 1].counts);
  const std::size_t read = rewrite(detail, *best, 2, detail, living);
  return {read, 4 * (before - step(detail).counts) >= smaller};
}

std::size_t Ageing::merge_some(const LivingRows& living, std::size_t most_flat_counts) {
  // If sampled addresses seldom repeat, even the level without stacks keeps growing. Past its limit
  // it is merged or, if that saves little, its oldest slice is dropped, to leave room for the
  // detail of recent samples.
  if (step(kWithoutStacks).counts > most_flat_counts) {
    const auto [read, has_gained] = join_narrowest(kWithoutStacks, living);
    if (read > 0) joining_gains_ = has_gained;
    return has_gained || step(kWithoutStacks).counts <= most_flat_counts
               ? read
               : read + drop_some_before(WallTime::max());
  }
  std::array details{kFull, kWidened, kWithoutCpus, kWithoutExitedThreads};
  std::ranges::stable_sort(details, std::greater{}, [&](SliceDetail detail) {
    return step(detail).counts + step(detail).slices.size();
  });
  const SliceDetail largest = details.front();
  if (step(largest).slices.empty()) return join_narrowest(kWithoutStacks, living).first;
  if (largest < kWithoutExitedThreads) return move_on(largest, living);
  // This is the last level with stacks. If they seldom repeat, merging saves little, and the oldest
  // slice loses its stacks.
  const auto [read, has_gained] = join_narrowest(largest, living);
  return has_gained ? read : read + rewrite(largest, 0, 1, kWithoutStacks, living);
}

std::size_t Ageing::drop_some_before(WallTime time) {
  for (const SliceDetail detail :
       {kWithoutStacks, kWithoutExitedThreads, kWithoutCpus, kWidened, kFull}) {
    const std::deque<Slice>& slices = step(detail).slices;
    if (slices.empty()) continue;
    if (slices.front().row.ended > time) return 0;
    const std::size_t read = rewrite(detail, 0, 1, kDropped, {});
    const std::deque<Slice>& dropped = step(kDropped).slices;
    if (dropped.size() > 1 && dropped[dropped.size() - 2].row.run == dropped.back().row.run)
      rewrite(kDropped, dropped.size() - 2, 2, kDropped, {});
    return read;
  }
  return 0;
}

}  // namespace opsample
