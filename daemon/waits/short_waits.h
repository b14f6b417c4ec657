#pragma once

#include <functional>
#include <map>
#include <random>

#include "libsample/store/rows.h"

namespace opsample {

// One thread's short waits within a slice. A thread can switch too often for every stack to be
// unwound, so only a random few are. The time of all the waits is still measured, and at the end of
// the slice it is divided among those stacks in proportion to their estimated time.
class ShortWaits {
 public:
  // A wait has two parts: blocked until its wake-up, and then runnable until it gets a CPU. Each
  // part's time is divided separately.
  using Kind = std::pair<ThreadState, ThreadState>;  // the wait's cause, and the part's state

  // Decides whether to unwind the next wait. Returns how many waits it then stands for, or 0 to
  // skip it. At first all are chosen, and the chance halves each time that 32 more have been.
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
