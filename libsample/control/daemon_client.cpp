#include "libsample/control/daemon_client.h"

#include <unistd.h>

#include <thread>

#include "libsample/base/error.h"
#include "libsample/control/installed_programs.h"

namespace opsample {

using namespace std::chrono_literals;

DaemonClient DaemonClient::spawn() {
  const std::string program = find_helper("opsampled");
  auto ends = socket_pair();
  const int theirs = ends.second.get();
  auto process = std::make_unique<Child>(std::vector{program}, [theirs] {
    ::setsid();  // Ctrl-C is for the control program, which then ends the daemon in good order
    ::dup2(theirs, STDIN_FILENO);
  });
  if (const int failure = process->start()) {
    throw Error("cannot run {}: {}", program, errno_text(failure));
  }
  return {Channel(std::move(ends.first)), std::move(process)};
}

std::optional<DaemonClient> DaemonClient::connect(const SessionDirectory& directory) {
  // A daemon that is starting or ending has the lock but no socket.
  const MonotonicTime deadline = monotonic_now() + 10s;
  while (directory.is_locked()) {
    if (auto channel = connect_in(directory)) return DaemonClient(std::move(*channel), nullptr);
    if (monotonic_now() > deadline) {
      throw Error("another program is writing the session in {}; try again when it has finished",
                  directory.path());
    }
    std::this_thread::sleep_for(5ms);
  }
  return std::nullopt;
}

Reply DaemonClient::call(const Request& request) {
  channel_.send(encode(request), Channel::Wait::kYes);
  const auto bytes = channel_.receive(Channel::Wait::kYes);
  if (!bytes) {
    throw DaemonGone(
        "the daemon ended without answering; what it had committed is kept. See daemon.log in the "
        "session folder");
  }
  Reply reply = decode_reply(*bytes);
  // A thread that waits for a file system can keep its process from ending, with its work all done.
  if (request.action == Action::kShutdown && reply.status.unanswered_files > 0) detach();
  if (!reply.error.empty()) {
    if (request.action == Action::kLaunch) wait_for_exit();
    if (reply.is_restriction) throw Restricted("{}", reply.error);
    throw Error("{}", reply.error);
  }
  return reply;
}

void DaemonClient::wait_for_exit() {
  while (channel_.receive(Channel::Wait::kYes)) {
  }
  if (process_) process_->wait();
}

void DaemonClient::detach() {
  if (process_) process_->detach();
  process_.reset();
}

}  // namespace opsample
