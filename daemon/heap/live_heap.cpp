#include "daemon/heap/live_heap.h"

#include <cmath>

#include "libsample/control/heap_protocol.h"

namespace opsample {

HeapEstimate estimate_from(std::uint64_t bytes, std::uint64_t distance, double uniform) {
  if (distance == heap::kEveryAllocation) return {bytes, 1};
  // The library lets each call take up one byte more than it asks for.
  const double chance =
      -std::expm1(-static_cast<double>(bytes + 1) / static_cast<double>(distance));
  return {static_cast<std::uint64_t>(static_cast<double>(bytes) / chance + uniform),
          static_cast<std::uint64_t>(1 / chance + uniform)};
}

void LiveHeap::add(Changes& changes, const Place& place, const Change& more) {
  const auto sum = changes.try_emplace(place).first;
  sum->second.cost += more.cost;
  sum->second.blocks += more.blocks;
  if (sum->second.cost.is_zero() && sum->second.blocks == 0) changes.erase(sum);
}

void LiveHeap::count(const Block& block, std::uint64_t sign) {
  const Change change{{sign, sign * block.estimate.bytes}, sign * block.estimate.blocks};
  bytes_ += change.cost.weight;
  add(of_live_, block.place, change);
  add(since_peak_, block.place, change);
}

void LiveHeap::allocate(RuntimeAddress block, const CountKey& place, HeapEstimate estimate,
                        SliceId slice) {
  free(block);  // if the address is still live, the library missed its free
  count(blocks_[block] = {{place.thread, place.frame, place.stack, slice}, estimate}, 1);
  if (bytes_ <= peak_) return;
  peak_ = bytes_;
  for (const auto& [changed, change] : since_peak_) add(of_peak_, changed, change);
  since_peak_.clear();
}

void LiveHeap::free(RuntimeAddress block) {
  if (const auto known = blocks_.extract(block)) count(known.mapped(), ~std::uint64_t{0});
}

void LiveHeap::free_all() {
  for (const auto& [address, block] : std::exchange(blocks_, {})) count(block, ~std::uint64_t{0});
}

std::vector<HeapChangeRow> LiveHeap::take_changes() {
  std::vector<HeapChangeRow> rows;
  const auto add_rows = [&](EventId event, const Changes& changes) {
    for (const auto& [at, by] : changes)
      rows.push_back({{}, at.allocated, event, at.thread, at.frame, at.stack, by.cost, by.blocks});
  };
  add_rows(live_event_, std::exchange(of_live_, {}));
  add_rows(peak_event_, std::exchange(of_peak_, {}));
  return rows;
}

}  // namespace opsample
