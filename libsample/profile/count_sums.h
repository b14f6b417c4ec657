#pragma once

#include <array>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include <absl/container/flat_hash_set.h>

#include "libsample/store/rows.h"

namespace opsample {

// Adds up counts by their ids, before anything is looked up for them: a session has each stack
// again in every slice. The table is far larger than the caches, so each count waits its turn while
// its place is fetched.
class CountSums {
 public:
  struct Sum {
    std::uint32_t owner = 0;  // the caller's number for the event, the task and the like
    std::uint32_t order = 0;
    FrameId frame{};
    StackId stack{};
    mutable Cost cost{};

    bool operator==(const Sum& other) const {
      return std::tie(owner, frame, stack) == std::tie(other.owner, other.frame, other.stack);
    }
    template <class Hash>
    friend Hash AbslHashValue(Hash hash, const Sum& sum) {
      return Hash::combine(std::move(hash), sum.owner, sum.frame, sum.stack);
    }
  };

  void add(std::uint32_t owner, FrameId frame, StackId stack, Cost cost) {
    if (waiting_ == queue_.size()) drain();
    sums_.prefetch(queue_[waiting_++] = {owner, 0, frame, stack, cost});
  }

  // In the order in which they first came.
  std::vector<Sum> take() {
    drain();
    std::vector<Sum> ordered(sums_.size());
    for (const Sum& sum : std::exchange(sums_, {})) ordered[sum.order] = sum;
    return ordered;
  }

 private:
  void drain() {
    for (Sum& count : std::span(queue_).first(std::exchange(waiting_, 0))) {
      count.order = static_cast<std::uint32_t>(sums_.size());
      if (const auto [sum, is_new] = sums_.insert(count); !is_new) sum->cost += count.cost;
    }
  }

  absl::flat_hash_set<Sum> sums_;
  std::array<Sum, 32> queue_{};
  std::size_t waiting_ = 0;
};

}  // namespace opsample
