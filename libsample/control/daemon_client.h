#pragma once

#include <memory>
#include <optional>

#include "libsample/base/child.h"
#include "libsample/base/error.h"
#include "libsample/control/channel.h"
#include "libsample/control/messages.h"

namespace opsample {

// The daemon ended without a word, as when it crashes or is killed.
class DaemonGone : public Error {
 public:
  using Error::Error;
};

// A control program's end of the talk with a daemon.
class DaemonClient {
 public:
  // Starts a daemon, which waits to be sent Action::kLaunch.
  static DaemonClient spawn();
  // Nothing if no daemon has the folder's lock.
  static std::optional<DaemonClient> connect(const SessionDirectory& directory);

  // Waits for the reply, and throws if it is an error.
  Reply call(const Request& request);
  // Readable only once the daemon has gone.
  int fd() const { return channel_.fd(); }
  // Waits until the daemon has let go of the session.
  void wait_for_exit();
  // Leaves a spawned daemon running.
  void detach();

 private:
  DaemonClient(Channel channel, std::unique_ptr<Child> process)
      : channel_(std::move(channel)), process_(std::move(process)) {}

  Channel channel_;
  std::unique_ptr<Child> process_;
};

}  // namespace opsample
