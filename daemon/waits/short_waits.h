#pragma once

#include <functional>
#include <map>
#include <random>

#include "libsample/store/rows.h"

namespace opsample {

// One thread's short waits within a slice. Their time is measured in full, and shared among the
// stacks of the few that were unwound.
class ShortWaits {
 public:
  // A wait that blocked is runnable between its wake-up and its CPU; each part is shared by itself.
  using Kind = std::pair<ThreadState, ThreadState>;  // the wait's cause, and the part's state

  // For how many waits the next one would stand if it is to be unwound; else 0. All are at first,
  // and ever fewer the more there are.
  std::uint64_t choose(std::minstd_rand& random);

  void add(Kind kind, Cost cost) { pools_[kind].total += cost; }
  // After add(), for a wait that was chosen.
  void add_sampled(Kind kind, CountKey key, Cost cost, std::uint64_t stands_for);

  // Gives out all that was added, exactly. Time of a kind without stacks gets no key.
  void share_out(const std::function<void(ThreadState, const CountKey*, Cost)>& charge);

 private:
  struct Pool {
    Cost total;
    Cost estimated;
    std::map<CountKey, Cost> estimates;
  };

  std::map<Kind, Pool> pools_;
  std::uint64_t chosen_ = 0;
};

}  // namespace opsample
