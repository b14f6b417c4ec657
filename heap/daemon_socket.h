#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <optional>

#include "libsample/control/heap_protocol.h"

namespace opsample::heap {

// What the environment says of the daemon. It is a copy, since servers overwrite their environment.
struct DaemonAddress {
  sockaddr_un socket{};
  socklen_t length = 0;
  uid_t user = 0;
  std::uint64_t distance = 0;

  static std::optional<DaemonAddress> from_environment();
};

// A connection to the daemon, for a moment. Making one also wakes the daemon. It never waits, and
// is no cancellation point.
class DaemonSocket {
 public:
  enum class Outcome {
    kConnected,
    kNobody,   // or somebody who is not the daemon's user, and must not see the stacks
    kUnknown,  // its queue is full, or this process has no free descriptor
  };

  explicit DaemonSocket(const DaemonAddress& address);
  DaemonSocket(const DaemonSocket&) = delete;
  DaemonSocket& operator=(const DaemonSocket&) = delete;
  ~DaemonSocket();

  Outcome outcome() const { return outcome_; }
  pid_t daemon() const { return daemon_; }
  // Makes a ring, maps it and passes it on. Null if any of that fails.
  Ring* share_new_ring(std::int64_t now) const;

 private:
  bool send(int file) const;

  int socket_;
  Outcome outcome_ = Outcome::kUnknown;
  pid_t daemon_ = 0;
};

}  // namespace opsample::heap
