#include "libsample/record/recording.h"

#include <cstdio>

#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/control/daemon_client.h"
#include "libsample/record/heap_preload.h"
#include "libsample/record/profiled_command.h"
#include "libsample/record/recording_options.h"
#include "libsample/record/runtime_flags.h"
#include "libsample/record/waiter.h"

namespace opsample {
namespace {

constexpr std::size_t kLongestTarget = 4096;

std::string describe(const Recording& recording) {
  if (recording.command.empty() || !recording.follows_command) {
    return describe_target(recording.settings);
  }
  if (!recording.settings.command_lines) return shell_word(recording.command.front());
  std::vector<std::string> words;
  words.reserve(recording.command.size());
  for (const std::string& word : recording.command) words.push_back(shell_word(word));
  return join(words, " ").substr(0, kLongestTarget);
}

std::vector<std::string> command_to_run(const Recording& recording) {
  if (!recording.adds_runtime_flags) return recording.command;
  return add_runtime_flags(recording.command, recording.settings,
                           recording.as_sudo_user ? sudo_user() : std::nullopt);
}

}  // namespace

RecordingResult record(const Recording& recording) {
  std::unique_ptr<Child> command;
  std::optional<HeapPreload> heap;
  if (!recording.command.empty()) {
    if (const int status = check_command(recording.command.front())) return {status, false, false};
    if (recording.settings.heap != 0 && recording.follows_command)
      heap.emplace(recording.command, recording.settings.heap,
                   recording.as_sudo_user ? sudo_user() : std::nullopt);
    command = hold_command(command_to_run(recording), recording.as_sudo_user, [&] {
      if (heap) heap->set_variables();
    });
  }
  DaemonClient daemon = DaemonClient::spawn();
  Waiter waiter(recording.settings, command.get());
  if (recording.is_remote) waiter.stop_passing_on_signals();
  const Launch launch{.directory = recording.directory,
                      .settings = recording.settings.to_text(),
                      .target = describe(recording),
                      .keep_previous = !recording.append,
                      .command = command && recording.follows_command ? command->pid() : Pid{},
                      .per_task = recording.per_task,
                      .heap_socket = heap ? heap->socket() : ""};
  const Reply ready = daemon.call({.action = Action::kLaunch, .launch = launch});
  notices(ready.notices);
  if (recording.settings.heap != 0 && !heap) notice(how_to_report_heap(ready.status));
  notice(command || recording.duration ? "Profiler started"
                                       : "Profiler started; press Ctrl-C to stop");
  if (const int failure = command ? command->start() : 0) {
    notice(fmt::format("error: cannot run {}: {}", recording.command.front(), errno_text(failure)));
  }

  const auto reason =
      waiter.wait(recording.duration ? monotonic_now() + *recording.duration : MonotonicTime::max(),
                  daemon.fd());
  const std::optional<ChildExit> exit = waiter.exit();
  if (reason == Waiter::Reason::kReadable) {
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
  if (command && !exit) let_go_of(*command);

  std::fputs("\nProfiling done.\n", stderr);
  notices(reply.notices);
  if (exit) explain_exit(*exit);
  if (exit && exit->status == 128 + SIGSYS && recording.settings.heap != 0) {
    notice(
        "a seccomp filter has ended the command; --heap makes system calls in it, which operf(1) "
        "lists");
  }
  const Status& status = reply.status;
  notice(fmt::format(
      "{}{}{}", describe_samples(status.samples, status.idle, status.lost),
      recording.settings.heap == 0 ? ""
                                   : " and " + counted(status.heap.samples, "sampled allocation"),
      recording.is_remote ? "" : " in " + session_path(recording.directory, kCurrentSession)));
  return {exit ? exit->status : 0,
          status.samples + status.heap.samples > 0 || recording.settings.syscalls ||
              recording.settings.io,
          true, status.has_own_code, status.heap.samples > 0};
}

}  // namespace opsample
