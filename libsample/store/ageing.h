#pragma once

#include <array>
#include <deque>

#include "libsample/store/slice_merger.h"

namespace opsample {

// Shrinks a session by choosing which slices lose which detail. A slice goes through the levels of
// SliceDetail in order, and is merged with its neighbours on the way. The level that is largest
// gives up its oldest slices, so the levels stay about equal in size and older samples have less
// detail. To save space, samples are dropped only when merging no longer helps.
class Ageing {
 public:
  explicit Ageing(const Database& database) : database_(database), merger_(database) {}

  // Takes in the slices that have been rolled up since the last call, but for the latest two.
  void catch_up();
  std::size_t counts() const;

  // Each is one transaction; drop this object if one throws. Both return how many counts were
  // rewritten, at least 1; or 0 if there is nothing to do.
  std::size_t merge_some(const LivingRows& living, std::size_t most_flat_counts);
  std::size_t drop_some_before(WallTime time);

  // No slice is made wider than this. Slices expire whole, so a wide one would outlive --keep by
  // much.
  void limit_width(Nanoseconds widest) { widest_ = widest; }

 private:
  struct Slice {
    SliceRow row;
    std::size_t counts;
  };

  // The slices of one detail, the oldest first. All are older than those of the step before.
  struct Step {
    std::deque<Slice> slices;
    std::size_t counts = 0;
  };

  Step& step(SliceDetail detail) { return steps_.at(static_cast<std::size_t>(detail)); }
  bool may_join(const SliceRow& first, const SliceRow& later) const;
  std::size_t rewrite(SliceDetail from, std::size_t first, std::size_t count, SliceDetail to,
                      const LivingRows& living);
  std::size_t move_on(SliceDetail from, const LivingRows& living);
  // Merges the two neighbours that together span the least time. Returns how many counts it read,
  // and whether that saved at least a quarter as many rows as the smaller slice had.
  std::pair<std::size_t, bool> join_narrowest(SliceDetail detail, const LivingRows& living);

  const Database& database_;
  SliceMerger merger_;
  std::array<Step, 6> steps_;
  SliceId known_until_{};
  WallTime latest_{};
  bool joining_gains_ = true;
  Nanoseconds widest_ = Nanoseconds::max();
};

}  // namespace opsample
