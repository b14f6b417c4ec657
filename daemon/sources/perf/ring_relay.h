#pragma once

// Without privilege only about half a MiB may be locked for each CPU, and a ring of that size holds
// 15 samples with their stacks. The daemon can be busy for longer than that, for example while it
// loads a large program's unwind table. So a thread that does nothing else moves the records of
// such rings into larger ones in ordinary memory, and the daemon reads those.

#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include "daemon/sources/perf/ring.h"
#include "libsample/base/file.h"
#include "libsample/base/mapping.h"

namespace opsample {

// A kernel's ring, and the larger one that its records are moved to.
class RelayedRing {
 public:
  // `size` must be a power of two, and at least four times the kernel's ring.
  RelayedRing(MemoryMapping kernel_memory, std::size_t size);

  // In the layout of a kernel's ring, for a Ring to read.
  std::span<char> memory() const { return memory_.bytes(); }
  // Once this much is unread, the relay stops, and the kernel's ring fills and counts the loss.
  std::size_t most_relayed() const { return data_.size() - 2 * source_.capacity(); }

  // For the relay. Returns whether so much is unread that the reader should be woken.
  bool relay();
  // For the reader, once before each read. The relay leaves room for this, so it moves everything.
  void catch_up();

 private:
  std::size_t unread() const;
  void move_records();

  std::mutex mutex_;
  MemoryMapping kernel_memory_;
  Ring source_;
  MemoryMapping memory_;
  perf_event_mmap_page* control_ = nullptr;
  std::span<char> data_;
};

class RingRelay {
 public:
  RingRelay();
  RingRelay(const RingRelay&) = delete;
  RingRelay& operator=(const RingRelay&) = delete;
  ~RingRelay();

  // The ring is relayed for as long as it lives, whenever a watched event wakes its reader.
  void add(const std::shared_ptr<RelayedRing>& ring);
  bool watch(const Fd& event) const;
  // Gives an edge to epoll each time that records are piling up in a large ring.
  int fd() const { return piling_up_.get(); }

 private:
  void run();

  Fd poller_;
  Fd piling_up_;
  Fd closing_;
  std::mutex mutex_;
  std::vector<std::weak_ptr<RelayedRing>> rings_;
  std::thread thread_;
};

}  // namespace opsample
