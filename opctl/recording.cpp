#include "opctl/recording.h"

#include <poll.h>

#include <algorithm>
#include <array>

#include "libsample/base/signals.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/control/daemon_client.h"
#include "opctl/profiled_command.h"
#include "opctl/recording_options.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kLongestTarget = 4096;

bool is_running(const std::string& task) {
  const std::string stat = read_kernel_file(task + "/stat");  // "12 (name) S ..."
  const std::size_t state = stat.rfind(") ");
  return state != std::string::npos && stat[state + 2] != 'Z' && stat[state + 2] != 'X';
}

bool targets_have_exited(const Settings& settings) {
  std::vector<std::string> tasks;
  for (const Tid tid : settings.tids) tasks.push_back(fmt::format("/proc/{}", raw(tid)));
  for (const Pid pid : settings.pids) {
    const std::string folder = fmt::format("/proc/{}/task/", raw(pid));
    for (const std::string& thread : list_directory(folder)) tasks.push_back(folder + thread);
  }
  return (!settings.pids.empty() || !settings.tids.empty()) &&
         std::ranges::none_of(tasks, is_running);
}

std::string describe(const Recording& recording) {
  if (recording.command.empty() || !recording.follows_command) {
    return describe_target(recording.settings);
  }
  std::vector<std::string> words;
  words.reserve(recording.command.size());
  for (const std::string& word : recording.command) words.push_back(shell_word(word));
  return join(words, " ").substr(0, kLongestTarget);
}

// Waits for whatever ends the recording.
class Waiter {
 public:
  Waiter(const Recording& recording, const SignalQueue& signals, int daemon, Child* command)
      : recording_(recording), signals_(signals), daemon_(daemon), command_(command) {}

  // The command's exit, if that is what ended it.
  std::optional<ChildExit> wait() {
    const MonotonicTime deadline =
        recording_.duration ? monotonic_now() + *recording_.duration : MonotonicTime::max();
    for (MonotonicTime now = monotonic_now(); now < deadline; now = monotonic_now()) {
      std::array watched{pollfd{signals_.fd(), POLLIN, 0}, pollfd{daemon_, POLLIN, 0}};
      const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
          std::min<Nanoseconds>(deadline - now, 100ms));
      ::poll(watched.data(), watched.size(), static_cast<int>(wait.count()));
      const bool must_stop = handle_signals();
      if (command_ != nullptr) {
        if (const auto exit = command_->try_wait()) return exit;
      }
      daemon_has_gone_ = watched[1].revents != 0;
      if (must_stop || daemon_has_gone_ || targets_have_exited(recording_.settings)) break;
    }
    return std::nullopt;
  }

  bool daemon_has_gone() const { return daemon_has_gone_; }

 private:
  // A command decides for itself what a signal means; only a second one overrules it.
  bool handle_signals() {
    bool must_stop = false;
    while (const auto signal = signals_.take()) {
      if (signal->ssi_signo == SIGCHLD) continue;
      must_stop = command_ == nullptr || ++interruptions_ > 1;
      // The terminal has sent its signal to the command as well.
      if (command_ != nullptr && signal->ssi_code != SI_KERNEL) {
        command_->send_signal(static_cast<int>(signal->ssi_signo));
      }
    }
    return must_stop;
  }

  const Recording& recording_;
  const SignalQueue& signals_;
  int daemon_;
  Child* command_;
  int interruptions_ = 0;
  bool daemon_has_gone_ = false;
};

}  // namespace

RecordingResult record(const Recording& recording) {
  std::unique_ptr<Child> command;
  if (!recording.command.empty()) {
    if (const int status = check_command(recording.command.front())) return {status, false, false};
    command = hold_command(recording.command, recording.as_sudo_user);
  }
  DaemonClient daemon = DaemonClient::spawn();
  std::signal(SIGCHLD, SIG_DFL);  // if it is ignored, the command's status is thrown away
  const SignalQueue signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD};
  const Launch launch{.directory = recording.directory,
                      .settings = recording.settings.to_text(),
                      .target = describe(recording),
                      .keep_previous = !recording.append,
                      .command = command && recording.follows_command ? command->pid() : Pid{},
                      .per_task = recording.per_task};
  notices(daemon.call({.action = Action::kLaunch, .launch = launch}).notices);
  notice(command || recording.duration ? "Profiler started"
                                       : "Profiler started; press Ctrl-C to stop");
  if (const int failure = command ? command->start() : 0) {
    notice(fmt::format("error: cannot run {}: {}", recording.command.front(), errno_text(failure)));
  }

  Waiter waiter(recording, signals, daemon.fd(), command.get());
  const std::optional<ChildExit> exit = waiter.wait();
  if (waiter.daemon_has_gone()) {
    notice("the daemon ended early; the session has what was recorded until then");
    daemon.wait_for_exit();
    const int status = exit ? exit->status : command ? command->wait().status : 0;
    return {status != 0 ? status : kExitFailure, true};
  }
  Request finish{.action = Action::kShutdown};
  if (exit && recording.follows_command) {
    finish.command_user_time = exit->user_time;
    finish.command_system_time = exit->system_time;
  }
  const Reply reply = daemon.call(finish);
  daemon.wait_for_exit();
  if (command && !exit) {
    command->send_signal(SIGTERM);
    command->detach();
  }

  std::fputs("\nProfiling done.\n", stderr);
  notices(reply.notices);
  if (exit) explain_exit(*exit);
  const Status& status = reply.status;
  notice(fmt::format("{} in {}", describe_samples(status.samples, status.idle, status.lost),
                     session_path(recording.directory, kCurrentSession)));
  return {exit ? exit->status : 0, status.samples > 0};
}

}  // namespace opsample
