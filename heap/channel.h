#pragma once

#include <pthread.h>

#include "heap/daemon_socket.h"

namespace opsample::heap {

std::int64_t monotonic_nanoseconds();

// One process's way to the daemon, shared by its threads and safe in signal handlers. It finds a
// daemon that starts later, and outlasts one that ends.
//
// It lives in a page that the kernel zeroes in a forked child, however the fork was made. So all
// zeros must mean unlocked and not yet attached.
class Channel {
 public:
  // Null if the kernel can't do that.
  static Channel* make();

  // Attaches if that is due. Returns the mean distance at which to sample from now on.
  std::uint64_t attach(const DaemonAddress& address);
  // Fills in the prefix and the time, and adds the stack. False if the daemon will not hear of it.
  bool send_allocation(const DaemonAddress& address, AllocationMessage& message);
  void send_free(const DaemonAddress& address, const void* block);

  std::uint64_t distance() const { return distance_; }

 private:
  class Guard;

  // Calls `write` with the lock held and a place for `size` bytes; it returns how many it used.
  template <class Write>
  bool send(const DaemonAddress& address, Prefix::Kind kind, std::size_t size, Write write);
  char* reserve(std::size_t size, std::size_t fullest);
  void check_on_daemon(const DaemonAddress& address, std::int64_t now);
  void attach_if_due(const DaemonAddress& address, std::int64_t now);
  void detach();

  pthread_mutex_t lock_;
  Ring* ring_;
  pid_t daemon_;
  std::atomic<std::uint64_t> distance_;
  std::int64_t next_attempt_;
  std::uint64_t seen_tail_;
  std::int64_t seen_at_;  // when the daemon was last known to live
  bool has_woken_;        // since the tail last moved
  bool is_missing_a_daemon_;
  std::uint64_t missed_allocations_;  // meanwhile, for the next daemon to count as lost
};

}  // namespace opsample::heap
