#include "daemon/bpf/kernel_waits.h"

#include <algorithm>
#include <atomic>

#include "daemon/bpf/message_decoder.h"
#include "daemon/bpf/shared_memory.h"

namespace opsample {

void KernelWaits::set_on(bool on) {
  if (on == (maps_.control->follows_waits != 0)) return;
  if (on) std::ranges::fill(maps_.busy_threads, bpf::BusyThread{});
  std::atomic_ref(maps_.control->follows_waits).store(on ? 1 : 0);
  if (!on) take_bursts();
}

void KernelWaits::take_bursts() {
  const MonotonicTime now = monotonic_now();
  for (bpf::BusyThread& thread : maps_.busy_threads) {
    if (std::atomic_ref(thread.began).load(std::memory_order_relaxed) == 0) continue;
    if (const auto copy = read_steadily(thread); copy && copy->began != 0)
      bursts_.push_back(summed_waits(*copy, now));
  }
}

void KernelWaits::read_bursts(const Consume& consume) {
  read_before_ = std::exchange(read_, monotonic_now());
  if (maps_.control->follows_waits != 0) take_bursts();
  for (Record& burst : std::exchange(bursts_, {})) {
    date(burst);
    consume(std::move(burst));
  }
}

// The pipeline has not yet processed anything later than the previous reading. A record with that
// date therefore reaches it before it closes the slices in which these waits happened.
void KernelWaits::date(Record& record) const {
  if (const auto* summed = std::get_if<WaitsSummed>(&record.body))
    record.time = std::max(record.time, std::min(read_before_, summed->until - Nanoseconds(1)));
}

}  // namespace opsample
