#include "daemon/waits/short_waits.h"

#include <cmath>

namespace opsample {
namespace {

// Takes the share `part / whole` out of `rest`; the last part takes all that is left.
std::uint64_t take_share(std::uint64_t& rest, std::uint64_t part, std::uint64_t& whole) {
  const std::uint64_t share =
      part >= whole ? rest
                    : static_cast<std::uint64_t>(
                          std::llround(static_cast<double>(rest) * static_cast<double>(part) /
                                       static_cast<double>(whole)));
  rest -= share;
  whole -= part;
  return share;
}

}  // namespace

std::uint64_t ShortWaits::choose(std::minstd_rand& random) {
  constexpr std::uint64_t kChosenAtEachRate = 32;
  const std::uint64_t stride = std::uint64_t{1} << (chosen_ / kChosenAtEachRate);
  // Random, because taking every Nth wait could always hit the same one of a loop.
  if (random() % stride != 0) return 0;
  ++chosen_;
  return stride;
}

void ShortWaits::add_sampled(Kind kind, CountKey key, Cost cost, std::uint64_t stands_for) {
  Pool& pool = pools_[kind];
  const Cost estimate{cost.samples * stands_for, cost.weight * stands_for};
  pool.estimates[key] += estimate;
  pool.estimated += estimate;
}

void ShortWaits::share_out(const std::function<void(ThreadState, const CountKey*, Cost)>& charge) {
  for (auto& [kind, pool] : pools_) {
    if (pool.estimates.empty()) charge(kind.second, nullptr, pool.total);
    for (const auto& [key, estimate] : pool.estimates) {
      charge(kind.second, &key,
             {take_share(pool.total.samples, estimate.samples, pool.estimated.samples),
              take_share(pool.total.weight, estimate.weight, pool.estimated.weight)});
    }
  }
  pools_.clear();
  chosen_ = 0;
}

}  // namespace opsample
