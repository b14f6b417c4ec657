#pragma once

#include <memory>
#include <vector>

#include "daemon/control/live_session.h"
#include "libsample/base/signals.h"
#include "libsample/control/channel.h"

namespace opsample {

// Waits for the rings, the control programs and signals, and is held up by none of them.
class ControlLoop {
 public:
  // The session also ends if the `launcher` goes away (a background daemon has none), or if the
  // `lock` is deleted: nobody could reach the daemon after that.
  ControlLoop(LiveSession& session, const SignalQueue& signals, const Fd& lock, Fd listener,
              std::shared_ptr<Channel> launcher);

  // Returns once the session has been told to shut down, with the clients that are still there.
  // They learn that the daemon has let go of the session when these are dropped.
  std::vector<std::shared_ptr<Channel>> run();

 private:
  void accept_clients();
  // False if the client is to be dropped.
  bool serve(const std::shared_ptr<Channel>& client);
  bool has_lost_its_folder();
  void shut_down();

  LiveSession& session_;
  const SignalQueue& signals_;
  const Fd& lock_;
  MonotonicTime lock_checked_{};
  Fd listener_;
  std::shared_ptr<Channel> launcher_;
  std::vector<std::shared_ptr<Channel>> clients_;
  bool ended_ = false;
};

}  // namespace opsample
