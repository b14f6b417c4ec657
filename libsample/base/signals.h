#pragma once

#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <initializer_list>
#include <optional>

#include "libsample/base/error.h"
#include "libsample/base/file.h"

namespace opsample {

// Turns signals into input to poll for. They stay blocked for the life of the process, so that a
// second Ctrl-C can't cut short the work that the first one began.
class SignalQueue {
 public:
  SignalQueue(std::initializer_list<int> signals) {
    sigset_t set;
    ::sigemptyset(&set);
    for (const int signal : signals) {
      // A blocked signal is queued even if it is ignored, which would defeat `nohup`.
      struct sigaction action {};
      ::sigaction(signal, nullptr, &action);
      if (signal != SIGHUP || action.sa_handler != SIG_IGN) ::sigaddset(&set, signal);
    }
    ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
    fd_ = Fd(::signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!fd_) throw errno_error("cannot watch for signals");
  }

  int fd() const { return fd_.get(); }

  std::optional<signalfd_siginfo> take() const {
    signalfd_siginfo info{};
    if (::read(fd_.get(), &info, sizeof info) <= 0) return std::nullopt;
    return info;
  }

 private:
  Fd fd_;
};

}  // namespace opsample
