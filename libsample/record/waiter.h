#pragma once

#include <optional>

#include "libsample/base/child.h"
#include "libsample/base/signals.h"
#include "libsample/control/settings.h"

namespace opsample {

// Whether the settings name processes or threads, and all of them have ended.
bool have_exited(const Settings& targets);

// Waits for whatever ends a measurement: its command, its targets' exit, or a signal.
class Waiter {
 public:
  // Fork the command first: signals are blocked from here on.
  Waiter(const Settings& targets, Child* command);

  enum class Reason { kTimeIsUp, kEnded, kInterrupted, kReadable };
  // Also returns when `watched` becomes readable.
  Reason wait(MonotonicTime deadline, int watched = -1);

  // Set once the command has exited.
  const std::optional<ChildExit>& exit() const { return exit_; }
  bool was_interrupted() const { return interruptions_ > 0; }

  void stop_passing_on_signals() { passes_on_signals_ = false; }

 private:
  bool passes_on_signals_ = true;

  bool handle_signals();

  const Settings& targets_;
  Child* command_;
  SignalQueue signals_{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD};
  int interruptions_ = 0;
  std::optional<ChildExit> exit_;
};

}  // namespace opsample
