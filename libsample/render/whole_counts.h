#pragma once

#include <utility>

#include <absl/numeric/int128.h>

#include "libsample/profile/profile.h"

namespace opsample {

inline std::uint64_t whole_microseconds(Cost time) { return (time.weight + 500) / 1000; }

// Turns the parts of one column into the whole numbers that folded stacks and callgrind take:
// microseconds for waits, bytes or calls for the heap, and otherwise the samples, shared out by
// weight.
//
// The running sum is rounded, and not each part. So the counts add up to the number of samples, any
// run of neighbours is off by less than one, and where all periods are equal each part gets exactly
// its own samples.
class WholeCounts {
 public:
  WholeCounts(const Column& column, Cost total)
      : is_time_(column.shows_time), is_of_heap_(column.row.is_of_heap()), total_(total) {}

  std::uint64_t next(Cost part) {
    if (is_time_) return whole_microseconds(part);
    if (is_of_heap_) return part.weight;
    if (total_.weight == 0) return part.samples;
    weight_ += part.weight;
    const auto so_far = static_cast<std::uint64_t>(
        (absl::uint128(weight_) * total_.samples + total_.weight / 2) / total_.weight);
    return so_far - std::exchange(given_, so_far);
  }

 private:
  bool is_time_;
  bool is_of_heap_;
  Cost total_;
  std::uint64_t weight_ = 0;
  std::uint64_t given_ = 0;
};

}  // namespace opsample
