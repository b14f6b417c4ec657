#include "heap/channel.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <ctime>

#include "heap/stack_copy.h"

namespace opsample::heap {
namespace {

constexpr std::int64_t kSecond = 1'000'000'000;
constexpr std::int64_t kLongestSilence = kSecond / 4;  // the daemon reads ten times a second
constexpr timespec kWaitForRoom{0, 200'000};
constexpr std::size_t kWorthWakingFor = kRingSize / 4;
// The rest is kept for frees, since one that is lost puts every live block in doubt.
constexpr std::size_t kRoomForAllocations = kRingSize / 4 * 3;

}  // namespace

std::int64_t monotonic_nanoseconds() {
  timespec now{};
  ::clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * kSecond + now.tv_nsec;
}

// Holds the lock with signals blocked. A handler could otherwise allocate, fork or jump away.
class Channel::Guard {
 public:
  explicit Guard(Channel& channel) : lock_(channel.lock_) {
    // The kernel kills a process that has blocked the signal for a fault or a seccomp trap, so
    // those stay unblocked.
    constexpr auto bit = [](int signal) { return std::uint64_t{1} << (signal - 1); };
    constexpr std::uint64_t kBlocked = ~(bit(SIGSEGV) | bit(SIGBUS) | bit(SIGSYS));
    ::syscall(SYS_rt_sigprocmask, SIG_BLOCK, &kBlocked, &before_, sizeof before_);
    ::pthread_mutex_lock(&lock_);
  }
  Guard(const Guard&) = delete;
  Guard& operator=(const Guard&) = delete;
  ~Guard() {
    ::pthread_mutex_unlock(&lock_);
    ::syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before_, nullptr, sizeof before_);
  }

 private:
  pthread_mutex_t& lock_;
  std::uint64_t before_ = 0;
};

Channel* Channel::make() {
  void* page =
      ::mmap(nullptr, sizeof(Channel), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const bool is_made = page != MAP_FAILED && ::madvise(page, sizeof(Channel), MADV_WIPEONFORK) == 0;
  return is_made ? static_cast<Channel*>(page) : nullptr;
}

std::uint64_t Channel::attach(const DaemonAddress& address) {
  const Guard guard(*this);
  attach_if_due(address, monotonic_nanoseconds());
  return distance_;
}

void Channel::attach_if_due(const DaemonAddress& address, std::int64_t now) {
  if (ring_ != nullptr || now < next_attempt_) return;
  next_attempt_ = now + kSecond;
  const DaemonSocket socket(address);
  if (socket.outcome() == DaemonSocket::Outcome::kConnected) ring_ = socket.share_new_ring(now);
  distance_ = ring_ != nullptr ? address.distance : kDefaultDistance;
  is_missing_a_daemon_ |= socket.outcome() != DaemonSocket::Outcome::kNobody;
  if (ring_ == nullptr) return;
  daemon_ = socket.daemon();
  ring_->lost_allocations = missed_allocations_;
  missed_allocations_ = seen_tail_ = 0;
  has_woken_ = is_missing_a_daemon_ = false;
}

void Channel::detach() {
  // The daemon may only be out of reach, as from a new network namespace.
  ++ring_->lost_frees;
  is_missing_a_daemon_ = ring_->is_closed == 0;
  ::munmap(ring_, sizeof(Ring));
  ring_ = nullptr;
  distance_ = kDefaultDistance;
}

// The process keeps no descriptor open, so it sees that the daemon is alive by the ring's tail
// moving. If unread data has been waiting for too long, it connects to the socket to find out, and
// detaches if that daemon is gone. Connecting also wakes the daemon, so it is done too when the
// ring is filling up.
void Channel::check_on_daemon(const DaemonAddress& address, std::int64_t now) {
  if (ring_->is_closed != 0) return detach();
  if (const std::uint64_t wanted = ring_->distance; wanted != 0) distance_ = wanted;
  const std::uint64_t tail = ring_->tail;
  if (tail != seen_tail_ || tail == ring_->head) {
    seen_tail_ = tail;
    seen_at_ = now;
    has_woken_ = false;
  }
  const bool should_wake = !has_woken_ && ring_->head - tail > kWorthWakingFor;
  if (!should_wake && now - seen_at_ < kLongestSilence) return;
  has_woken_ |= should_wake;
  seen_at_ = now;
  const DaemonSocket socket(address);
  switch (socket.outcome()) {
    case DaemonSocket::Outcome::kNobody: return detach();
    case DaemonSocket::Outcome::kConnected: return socket.daemon() != daemon_ ? detach() : void();
    case DaemonSocket::Outcome::kUnknown:
      if (daemon_ == 0 || (::kill(daemon_, 0) != 0 && errno == ESRCH)) detach();
  }
}

// Null if the ring would then hold more than `fullest` bytes.
char* Channel::reserve(std::size_t size, std::size_t fullest) {
  const std::uint64_t head = ring_->head;
  const std::size_t to_the_end = kRingSize - head % kRingSize;
  const std::size_t padding = to_the_end < size ? to_the_end : 0;
  if (head - ring_->tail + padding + size > fullest) return nullptr;
  if (padding > 0) {
    const Prefix prefix{Prefix::Kind::kPadding, static_cast<std::uint32_t>(padding)};
    std::memcpy(&ring_->bytes[head % kRingSize], &prefix, sizeof prefix);
    ring_->head += padding;
  }
  return &ring_->bytes[(head + padding) % kRingSize];
}

// If the ring is full, the message is counted as lost. When every allocation is recorded, the
// thread sleeps and tries again instead, without holding the lock while it sleeps.
template <class Write>
bool Channel::send(const DaemonAddress& address, Prefix::Kind kind, std::size_t size, Write write) {
  const bool is_free = kind == Prefix::Kind::kFree;
  for (;; ::syscall(SYS_nanosleep, &kWaitForRoom, nullptr)) {
    const Guard guard(*this);
    // Under the lock, so that the ring is in the order of time.
    const std::int64_t now = monotonic_nanoseconds();
    if (ring_ != nullptr) check_on_daemon(address, now);
    if (!is_free) attach_if_due(address, now);
    if (ring_ == nullptr) {
      if (!is_free && is_missing_a_daemon_) ++missed_allocations_;
      return false;
    }
    if (char* place = reserve(size, is_free ? kRingSize : kRoomForAllocations)) {
      ring_->head += write(place, now);
      return true;
    }
    if (distance_ != kEveryAllocation) {
      ++(is_free ? ring_->lost_frees : ring_->lost_allocations);
      return false;
    }
  }
}

bool Channel::send_allocation(const DaemonAddress& address, AllocationMessage& message) {
  const std::uint64_t pointer = message.registers[kStackPointer];
  const std::size_t depth = stack_depth_from(pointer);
  const auto write = [&](char* place, std::int64_t now) {
    const std::size_t size =
        sizeof message + copy_stack(message.tid, pointer, {place + sizeof message, depth});
    message.prefix = {Prefix::Kind::kAllocation, static_cast<std::uint32_t>(size)};
    message.time = now;
    std::memcpy(place, &message, sizeof message);
    return size;
  };
  return send(address, Prefix::Kind::kAllocation, sizeof message + depth, write);
}

void Channel::send_free(const DaemonAddress& address, const void* block) {
  send(address, Prefix::Kind::kFree, sizeof(FreeMessage), [&](char* place, std::int64_t now) {
    const FreeMessage message{
        {Prefix::Kind::kFree, sizeof(FreeMessage)}, now, reinterpret_cast<std::uintptr_t>(block)};
    std::memcpy(place, &message, sizeof message);
    return sizeof message;
  });
}

}  // namespace opsample::heap
