#include "daemon/control/daemon.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "daemon/control/control_loop.h"
#include "daemon/control/import_session.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/control/sharing.h"

namespace opsample {
namespace {

using Clients = std::vector<std::shared_ptr<Channel>>;

Fd lock_directory(const SessionDirectory& directory) {
  Fd lock = directory.try_lock();
  if (!lock) {
    throw Error(
        "a daemon is already recording in {0}; stop it with `opctl --shutdown --session-dir={1}`, "
        "or choose another --session-dir",
        directory.path(), shell_word(directory.path()));
  }
  return lock;
}

// With fewer, whatever is opened first fails, and its message would point elsewhere.
void check_descriptor_limit() {
  constexpr rlim_t kFewest = 16;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < kFewest)
    throw Restricted("cannot start: {}", errno_text(EMFILE));
}

void close_inherited_descriptors() {
  for (const std::string& name : list_directory("/proc/self/fd")) {
    if (const int fd = parse_integer<int>(name).value_or(0); fd > STDERR_FILENO) ::close(fd);
  }
}

// Whoever reads the launcher's output waits until every copy of its descriptors is closed.
void leave_terminal(const SessionDirectory& directory) {
  const Fd log = directory.create("daemon.log", O_WRONLY | O_APPEND);
  ::dup2(log.get(), STDOUT_FILENO);
  ::dup2(log.get(), STDERR_FILENO);
  if (::chdir("/") != 0) throw errno_error("cannot change to /");
}

Clients record(const Launch& launch, std::shared_ptr<Channel>& launcher) {
  check_descriptor_limit();
  const SessionDirectory directory = SessionDirectory::prepare(launch.directory);
  const Fd lock = lock_directory(directory);
  const Settings settings = Settings::from_text(launch.settings, "the settings");
  directory.stop_sharing();  // who could read the last recording is no guide to this one
  Reply ready{.notices = share_session(directory, settings)};

  if (!launch.import_file.empty()) {
    ::prctl(PR_SET_PDEATHSIG, SIGTERM);  // Ctrl-C reaches only the launcher
    Reply done = import_session(directory, launch, settings);
    done.notices.insert(done.notices.end(), ready.notices.begin(), ready.notices.end());
    launcher->send(encode(done), Channel::Wait::kYes);
    return {};
  }

  const SignalQueue signals{SIGTERM, SIGINT, SIGHUP};  // before any thread starts
  LiveSession session(directory, launch, settings);
  Fd listener = listen_in(directory);
  ready.notices.insert(ready.notices.begin(), session.notices().begin(), session.notices().end());
  ready.status = session.status();
  if (launch.background) {
    leave_terminal(directory);
    notice(fmt::format("started at {}", format_local_time(wall_now())));
  }
  launcher->send(encode(ready), Channel::Wait::kYes);
  if (launch.background) launcher.reset();

  Clients clients = ControlLoop(session, signals, lock, std::move(listener), launcher).run();
  directory.remove(kControlSocket);
  return clients;
}

}  // namespace

int check_bpf() {
  try {
    const bool times_waits = BpfPrograms::load({.waits = true})->times_waits();
    print(
        times_waits
            ? "yes\n"
            : "yes, but not for waits, which need CONFIG_SCHED_INFO and CONFIG_FAIR_GROUP_SCHED\n");
  } catch (const Error& error) {
    print(fmt::format("no, so stacks are copied: {}\n", error.what()));
  }
  return 0;
}

int run_daemon() {
  if (!S_ISSOCK(Fd(::dup(STDIN_FILENO)).status().st_mode)) {
    throw UsageError("opsampled is started by opctl or operf; run `opctl --start`");
  }
  close_inherited_descriptors();
  auto launcher = std::make_shared<Channel>(Fd(::dup(STDIN_FILENO)));
  ::dup2(open_at(AT_FDCWD, "/dev/null", O_RDONLY).get(), STDIN_FILENO);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  ::umask(077);
  raise_descriptor_limit();

  try {
    const auto bytes = launcher->receive(Channel::Wait::kYes);
    if (!bytes || !launcher->peer_is_trusted()) return kExitFailure;
    const Clients waiting = record(decode_request(*bytes).launch, launcher);
    // A thread on a hung mount keeps this process from ending, and with it whoever reads its
    // output.
    const Fd nowhere = open_at(AT_FDCWD, "/dev/null", O_WRONLY);
    if (list_directory("/proc/self/task").size() > 1) {
      ::dup2(nowhere.get(), STDOUT_FILENO);
      ::dup2(nowhere.get(), STDERR_FILENO);
    }
    return 0;
  } catch (const std::exception& error) {
    const Reply refusal{.error = error.what(),
                        .is_restriction = dynamic_cast<const Restricted*>(&error) != nullptr};
    if (!launcher || !launcher->send(encode(refusal), Channel::Wait::kYes)) throw;
    return kExitFailure;
  }
}

}  // namespace opsample
