#include "libsample/record/waiter.h"

#include <poll.h>

#include <algorithm>
#include <array>

#include "libsample/base/task_state.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

bool is_running(const std::string& task) {
  const auto state = task_state_in(read_kernel_file(task + "/stat"));
  return state && state != 'Z' && state != 'X';
}

}  // namespace

bool have_exited(const Settings& targets) {
  std::vector<std::string> tasks;
  tasks.reserve(targets.tids.size());
  for (const Tid tid : targets.tids) tasks.push_back(fmt::format("/proc/{}", raw(tid)));
  for (const Pid pid : targets.pids) {
    const std::string folder = fmt::format("/proc/{}/task/", raw(pid));
    for (const std::string& thread : list_directory(folder)) tasks.push_back(folder + thread);
  }
  return (!targets.pids.empty() || !targets.tids.empty()) &&
         std::ranges::none_of(tasks, is_running);
}

Waiter::Waiter(const Settings& targets, Child* command) : targets_(targets), command_(command) {
  std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, the command's status is thrown away
}

Waiter::Reason Waiter::wait(MonotonicTime deadline, int watched) {
  for (MonotonicTime now = monotonic_now(); now < deadline; now = monotonic_now()) {
    std::array polled{pollfd{signals_.fd(), POLLIN, 0}, pollfd{watched, POLLIN, 0}};
    const timespec longest{0,
                           static_cast<long>(std::min<Nanoseconds>(deadline - now, 100ms).count())};
    ::ppoll(polled.data(), polled.size(), &longest, nullptr);
    const bool must_stop = handle_signals();
    if (command_ != nullptr) exit_ = command_->try_wait();
    if (polled[1].revents != 0) return Reason::kReadable;
    if (exit_ || have_exited(targets_)) return Reason::kEnded;
    if (must_stop) return Reason::kInterrupted;
  }
  return Reason::kTimeIsUp;
}

// A command decides for itself what a signal means; only a second one overrules it.
bool Waiter::handle_signals() {
  bool must_stop = false;
  while (const auto signal = signals_.take()) {
    if (signal->ssi_signo == SIGCHLD) continue;
    must_stop = ++interruptions_ > 1 || command_ == nullptr;
    // The terminal has sent its signal to the command as well.
    if (command_ != nullptr && passes_on_signals_ && signal->ssi_code != SI_KERNEL)
      command_->send_signal(static_cast<int>(signal->ssi_signo));
  }
  return must_stop;
}

}  // namespace opsample
