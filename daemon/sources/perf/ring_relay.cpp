#include "daemon/sources/perf/ring_relay.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>

#include "libsample/base/error.h"

namespace opsample {

RelayedRing::RelayedRing(MemoryMapping kernel_memory, std::size_t size)
    : kernel_memory_(std::move(kernel_memory)), source_(kernel_memory_.bytes()) {
  const std::size_t control_size = kernel_memory_.bytes().size() - source_.capacity();
  memory_ = MemoryMapping::anonymous(control_size + size);
  if (!memory_) throw errno_error("cannot allocate a buffer for samples");
  control_ = reinterpret_cast<perf_event_mmap_page*>(memory_.bytes().data());
  control_->data_offset = control_size;
  control_->data_size = size;
  data_ = memory_.bytes().subspan(control_size);
}

bool RelayedRing::relay() {
  const std::lock_guard lock(mutex_);
  if (unread() <= most_relayed()) move_records();
  return unread() >= data_.size() / 4;
}

void RelayedRing::catch_up() {
  const std::lock_guard lock(mutex_);
  if (unread() + source_.capacity() <= data_.size()) move_records();
}

std::size_t RelayedRing::unread() const {
  return std::atomic_ref(control_->data_head).load(std::memory_order_relaxed) -
         std::atomic_ref(control_->data_tail).load(std::memory_order_acquire);
}

void RelayedRing::move_records() {
  std::uint64_t head = std::atomic_ref(control_->data_head).load(std::memory_order_relaxed);
  source_.read([&](std::string_view record) {
    const std::size_t at = head & (data_.size() - 1);
    const std::size_t before_end = record.copy(&data_[at], data_.size() - at);
    record.copy(data_.data(), record.size(), before_end);
    head += record.size();
  });
  source_.release();
  std::atomic_ref(control_->data_head).store(head, std::memory_order_release);
}

RingRelay::RingRelay()
    : poller_(::epoll_create1(EPOLL_CLOEXEC)),
      piling_up_(::eventfd(0, EFD_CLOEXEC)),
      closing_(::eventfd(0, EFD_CLOEXEC)) {
  if (!poller_ || !piling_up_ || !closing_ || !watch(closing_))
    throw errno_error("cannot watch the rings");
  thread_ = std::thread([this] { run(); });
}

RingRelay::~RingRelay() {
  ::eventfd_write(closing_.get(), 1);
  thread_.join();
}

void RingRelay::add(const std::shared_ptr<RelayedRing>& ring) {
  const std::lock_guard lock(mutex_);
  std::erase_if(rings_, [](const auto& other) { return other.expired(); });
  rings_.push_back(ring);
}

bool RingRelay::watch(const Fd& event) const {
  epoll_event interest{.events = EPOLLIN | EPOLLET, .data = {.fd = event.get()}};
  return ::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, event.get(), &interest) == 0;
}

void RingRelay::run() {
  std::array<epoll_event, 256> ready{};
  while (true) {
    const int count = ::epoll_wait(poller_.get(), ready.data(), ready.size(), -1);
    if (std::any_of(ready.begin(), ready.begin() + std::max(count, 0),
                    [&](const epoll_event& event) { return event.data.fd == closing_.get(); })) {
      return;
    }
    bool is_piling_up = false;
    const std::lock_guard lock(mutex_);
    for (const auto& link : rings_) {
      if (const auto ring = link.lock()) is_piling_up |= ring->relay();
    }
    if (is_piling_up) ::eventfd_write(piling_up_.get(), 1);
  }
}

}  // namespace opsample
