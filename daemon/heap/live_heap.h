#pragma once

#include <vector>

#include <absl/container/flat_hash_map.h>

#include "daemon/count/sample_counter.h"

namespace opsample {

// What one sampled allocation stands for.
struct HeapEstimate {
  std::uint64_t bytes = 0;
  std::uint64_t blocks = 0;
};

// A sample is weighted by the inverse of its chance of being taken, which makes sums unbiased.
// `uniform` is a random number in [0, 1), added before truncating so that rounding is unbiased too.
HeapEstimate estimate_from(std::uint64_t bytes, std::uint64_t distance, double uniform);

// One process's sampled blocks that have not been freed, and those that were live at the heap's
// peak. Both are reported as changes. The peak is never copied: the changes since the last peak are
// collected, and are added to it when the heap reaches a new one.
class LiveHeap {
 public:
  LiveHeap(EventId live, EventId peak) : live_event_(live), peak_event_(peak) {}

  // Only the thread, the frame and the stack of `place` count. `slice` is the open one.
  void allocate(RuntimeAddress block, const CountKey& place, HeapEstimate estimate, SliceId slice);
  // A block that is not known is ignored.
  void free(RuntimeAddress block);
  void free_all();
  std::size_t blocks() const { return blocks_.size(); }

  // How both have changed since the last call. The rows' own slice is left for the caller.
  std::vector<HeapChangeRow> take_changes();

 private:
  struct Place {
    ThreadId thread;
    FrameId frame;
    StackId stack;
    SliceId allocated;

    bool operator==(const Place&) const = default;
    template <class Hash>
    friend Hash AbslHashValue(Hash hash, const Place& place) {
      return Hash::combine(std::move(hash), place.thread, place.frame, place.stack,
                           place.allocated);
    }
  };
  struct Block {
    Place place;
    HeapEstimate estimate;
  };
  // Differences, which wrap around when they are negative.
  struct Change {
    Cost cost;
    std::uint64_t blocks = 0;
  };
  using Changes = absl::flat_hash_map<Place, Change>;

  static void add(Changes& changes, const Place& place, const Change& more);
  void count(const Block& block, std::uint64_t sign);

  EventId live_event_;
  EventId peak_event_;
  absl::flat_hash_map<RuntimeAddress, Block> blocks_;
  std::uint64_t bytes_ = 0;
  std::uint64_t peak_ = 0;
  Changes of_live_;
  // A new peak takes these over, so it costs no more than the changes that led to it.
  Changes since_peak_;
  Changes of_peak_;
};

}  // namespace opsample
