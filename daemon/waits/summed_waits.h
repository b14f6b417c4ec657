#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "daemon/track/tasks.h"

namespace opsample {

// An unwound stack with its own copies of the mappings, so that it stays valid when the process's
// mappings change during a long wait.
struct KeptStack {
  std::deque<Mapping> mappings;
  CodeLocation leaf;
  CallChain chain;
};

// The waits of one thread that the kernel has added up. The sums say nothing of when each wait was,
// so those of one reading are spread evenly over its time.
class SummedWaits {
 public:
  struct Site {
    ThreadState cause = ThreadState::kUnknown;
    Cpu cpu = kUnknownCpu;
    std::shared_ptr<const KeptStack> stack{};
  };
  using Charge = std::function<void(const Site&, ThreadState, Cost)>;

  void name_site(WaitSite number, Site site) { account(raw(number)).site = std::move(site); }
  void add(const WaitsSummed& summed);

  // Gives out the part that falls between the two times, and returns how long those waits took.
  Nanoseconds share_out(MonotonicTime from, MonotonicTime until, const Charge& charge);

 private:
  struct Account {
    Site site{};
    WaitsSummed::Sum told{};  // the kernel's totals for this burst, as last read
    WaitsSummed::Sum owed{};  // read, but not yet charged to a slice
  };

  Account& account(std::size_t number);

  std::vector<Account> accounts_;
  MonotonicTime began_{};
  MonotonicTime until_{};
};

}  // namespace opsample
