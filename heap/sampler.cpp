#include "heap/sampler.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cfenv>
#include <cmath>
#include <limits>

#include "heap/channel.h"
#include "heap/stack_copy.h"

namespace opsample::heap {
namespace {

struct Destination {
  bool is_known = false;
  DaemonAddress address{};
  Channel* channel = nullptr;  // null if nothing is to be reported
};

// It needs no lock: creating a thread allocates, so the first call comes before there are two.
const Destination& destination() {
  static constinit Destination known;
  if (!known.is_known && ::environ != nullptr) {
    known.is_known = true;
    if (const auto address = DaemonAddress::from_environment())
      known = {true, *address, Channel::make()};
  }
  return known;
}

class KeptErrno {
 public:
  KeptErrno() = default;
  KeptErrno(const KeptErrno&) = delete;
  KeptErrno& operator=(const KeptErrno&) = delete;
  ~KeptErrno() { errno = kept_; }

 private:
  int kept_ = errno;
};

// SplitMix64. The clock is stirred in, so that threads and forked children differ from the start.
std::uint64_t next_random(Countdown& thread) {
  thread.random += 0x9e3779b97f4a7c15 + static_cast<std::uint64_t>(monotonic_nanoseconds());
  std::uint64_t mixed = thread.random ^ reinterpret_cast<std::uintptr_t>(&thread);
  mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111eb;
  return mixed ^ (mixed >> 31);
}

// Draws the number of bytes until the next sample, from an exponential distribution with the mean
// `distance`.
void start_counting(Countdown& thread, std::uint64_t distance) {
  thread.distance = distance;
  thread.left = 0;
  if (distance == kEveryAllocation) return;
  // The program's own rounding mode, traps and flags stay as they are.
  std::fenv_t programs;
  std::feholdexcept(&programs);
  const double uniform = static_cast<double>((next_random(thread) >> 11) + 1) * 0x1p-53;
  thread.left = static_cast<std::uint64_t>(-std::log(uniform) * static_cast<double>(distance));
  std::fesetenv(&programs);
}

[[gnu::noinline]] void report_allocation(const Destination& to, const void* block, std::size_t size,
                                         std::uint64_t distance) {
  if (!sampled_blocks().add(block)) return;
  AllocationMessage message{
      {}, 0, reinterpret_cast<std::uintptr_t>(block), size, distance, ::syscall(SYS_gettid), {}};
  read_registers(message.registers);
  if (!to.channel->send_allocation(to.address, message)) sampled_blocks().remove(block);
}

}  // namespace

void announce_process() {
  const KeptErrno kept;
  // Otherwise all the children of one parent would take their first sample at the same byte.
  ::pthread_atfork(nullptr, nullptr, [] {
    if (Countdown& thread = countdown(); thread.distance != 0)
      start_counting(thread, thread.distance);
  });
  if (const Destination& to = destination(); to.channel != nullptr) to.channel->attach(to.address);
}

[[gnu::noinline]] void sample_allocation(const void* block, std::size_t size) {
  Countdown& thread = countdown();
  if (thread.is_own_work) return;
  const KeptErrno kept;
  const Destination& to = destination();
  if (to.channel == nullptr) {
    if (to.is_known) thread.left = std::numeric_limits<std::uint64_t>::max();
    return;
  }
  if (thread.distance == 0) {
    start_counting(thread, to.channel->attach(to.address));
    if (thread.passes_over(size)) return;
  }
  if (block != nullptr) report_allocation(to, block, size, thread.distance);
  const std::uint64_t distance = to.channel->distance();  // 0 in a child that has sent nothing
  start_counting(thread, distance != 0 ? distance : thread.distance);
}

[[gnu::noinline]] void report_free(const void* block) {
  const KeptErrno kept;
  sampled_blocks().remove(block);
  const Destination& to = destination();
  to.channel->send_free(to.address, block);
}

}  // namespace opsample::heap
