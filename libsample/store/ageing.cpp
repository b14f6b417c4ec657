#include "libsample/store/ageing.h"

#include <algorithm>

#include "libsample/store/tables.h"

namespace opsample {
namespace {

using enum SliceDetail;

constexpr std::size_t kMostSlicesAtOnce = 10;
constexpr std::size_t kMostCountsAtOnce = 500'000;

SliceDetail after(SliceDetail detail) { return SliceDetail{raw(detail) + 1}; }

}  // namespace

void Ageing::catch_up() {
  Statement slices(database_,
                   "SELECT * FROM slices WHERE id > ? AND id <= (SELECT slice_id FROM rollup)");
  Statement counts(database_, "SELECT count(*) FROM counts WHERE slice_id = ?");
  for_each_row<SliceRow>(slices.bind(known_until_), [&](const SliceRow& row) {
    Step& own = step(std::clamp(row.detail, kFull, kDropped));
    Slice& slice = own.slices.emplace_back(Slice{row, 0});
    for (counts.bind(row.id); counts.step();) counts.read(slice.counts);
    own.counts += slice.counts;
    known_until_ = row.id;
  });
}

std::size_t Ageing::counts() const {
  std::size_t sum = 0;
  for (const Step& each : steps_) sum += each.counts;
  return sum;
}

bool Ageing::may_join(const SliceRow& first, const SliceRow& later) const {
  return first.run == later.run && later.ended - first.started <= widest_;
}

// Slices that change their detail must be the oldest of theirs.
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

std::size_t Ageing::join_narrowest(SliceDetail detail, const LivingRows& living) {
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
  return best ? rewrite(detail, *best, 2, detail, living) : 0;
}

std::size_t Ageing::merge_some(const LivingRows& living) {
  std::array details{kFull, kWidened, kWithoutCpus, kWithoutExitedThreads, kWithoutStacks};
  std::ranges::stable_sort(details, std::greater{}, [&](SliceDetail detail) {
    return step(detail).counts + step(detail).slices.size();
  });
  for (const SliceDetail detail : details) {
    if (step(detail).slices.empty()) continue;
    if (detail < kWithoutExitedThreads) return move_on(detail, living);
    const std::size_t before = step(detail).counts;
    const std::size_t read = join_narrowest(detail, living);
    // Stacks that seldom repeat leave nothing to gain by merging.
    const bool has_gained = read > 0 && 4 * (before - step(detail).counts) >= read;
    if (detail == kWithoutExitedThreads && !has_gained)
      return read + rewrite(detail, 0, 1, kWithoutStacks, living);
    if (read > 0) return read;
  }
  return drop_some_before(WallTime::max());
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
