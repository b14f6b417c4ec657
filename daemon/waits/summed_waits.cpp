#include "daemon/waits/summed_waits.h"

#include <algorithm>
#include <cmath>

namespace opsample {

SummedWaits::Account& SummedWaits::account(std::size_t number) {
  if (number >= accounts_.size()) accounts_.resize(number + 1);
  return accounts_[number];
}

void SummedWaits::add(const WaitsSummed& summed) {
  if (summed.began < began_) return;
  if (std::exchange(began_, summed.began) != summed.began) {
    for (Account& known : accounts_) known.told = {};
  }
  until_ = std::max(until_, summed.until);
  for (std::size_t number = 0; number < summed.sites.size(); ++number) {
    const WaitsSummed::Sum& sum = summed.sites[number];
    if (sum.waits == 0) continue;
    auto& [site, told, owed] = account(number);
    const std::uint64_t waits = sum.waits - std::min(sum.waits, told.waits);
    const Nanoseconds time = std::max(sum.time - told.time, Nanoseconds(0));
    // A wait that was going on at the last reading may prove to have been runnable already.
    const Nanoseconds runnable = std::clamp(sum.runnable - told.runnable, Nanoseconds(0), time);
    for (WaitsSummed::Sum* total : {&told, &owed})
      *total = {total->waits + waits, total->time + time, total->runnable + runnable};
  }
}

Nanoseconds SummedWaits::share_out(MonotonicTime from, MonotonicTime until, const Charge& charge) {
  const double share = until >= until_ ? 1
                       : until <= from ? 0
                                       : in_seconds(until - from) / in_seconds(until_ - from);
  const auto part_of = [&](auto whole) {
    return static_cast<decltype(whole)>(std::llround(static_cast<double>(whole) * share));
  };
  Nanoseconds all{};
  for (auto& [site, told, owed] : accounts_) {
    if (owed.waits == 0 && owed.time.count() == 0) continue;
    const std::uint64_t waits = part_of(owed.waits);
    const Nanoseconds blocked(part_of((owed.time - owed.runnable).count()));
    const Nanoseconds runnable(part_of(owed.runnable.count()));
    owed = {owed.waits - waits, owed.time - blocked - runnable, owed.runnable - runnable};
    charge(site, site.cause, {waits, static_cast<std::uint64_t>(blocked.count())});
    charge(site, ThreadState::kRunnable, {0, static_cast<std::uint64_t>(runnable.count())});
    all += blocked + runnable;
  }
  return all;
}

}  // namespace opsample
