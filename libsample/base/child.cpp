#include "libsample/base/child.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <filesystem>

#include "libsample/base/error.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

Nanoseconds to_duration(timeval time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

}  // namespace

std::pair<Fd, Fd> socket_pair() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw errno_error("cannot make a socket pair");
  }
  return {Fd(ends[0]), Fd(ends[1])};
}

Child::Child(const std::vector<std::string>& command, const std::function<void()>& prepare) {
  std::vector<std::string> words = command;
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);

  auto [ours, theirs] = socket_pair();
  const pid_t pid = ::fork();
  if (pid < 0) throw errno_error("cannot start {}", command.front());
  if (pid == 0) {
    ours = Fd();
    sigset_t none;  // the mask would pass through exec
    ::sigemptyset(&none);
    ::sigprocmask(SIG_SETMASK, &none, nullptr);
    if (prepare) prepare();
    char go = 0;
    if (TEMP_FAILURE_RETRY(::read(theirs.get(), &go, 1)) == 1) {
      ::execvp(argv[0], argv.data());
      const int failure = errno;
      ::send(theirs.get(), &failure, sizeof failure, MSG_NOSIGNAL);
    }
    ::_exit(127);  // the forked copy must not return into its parent's code
  }
  pid_ = Pid{pid};
  running_ = true;
  gate_ = std::move(ours);
}

Child::~Child() {
  if (!running_) return;
  send_signal(SIGKILL);
  reap(0);
}

int Child::start() {
  const Fd gate = std::move(gate_);
  ::send(gate.get(), "", 1, MSG_NOSIGNAL);
  int failure = 0;  // a successful exec closes the socket without a word
  const ssize_t got = TEMP_FAILURE_RETRY(::read(gate.get(), &failure, sizeof failure));
  return got > 0 ? failure : 0;
}

void Child::send_signal(int signal) const {
  if (running_) ::kill(raw(pid_), signal);
}

ChildExit Child::wait() { return reap(0).value_or(ChildExit{}); }

std::optional<ChildExit> Child::try_wait() { return reap(WNOHANG); }

std::optional<ChildExit> Child::reap(int flags) {
  int status = 0;
  rusage usage{};
  if (TEMP_FAILURE_RETRY(::wait4(raw(pid_), &status, flags, &usage)) == 0) return std::nullopt;
  running_ = false;
  return ChildExit{WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
                   to_duration(usage.ru_utime), to_duration(usage.ru_stime)};
}

CapturedRun run_and_capture(const std::vector<std::string>& command,
                            const std::function<void()>& prepare) {
  const Fd output(::memfd_create("output", MFD_CLOEXEC));
  const Fd errors(::memfd_create("errors", MFD_CLOEXEC));
  if (!output || !errors) throw errno_error("cannot run {}", command.front());
  Child child(command, [&] {
    ::dup2(output.get(), STDOUT_FILENO);
    ::dup2(errors.get(), STDERR_FILENO);
    if (prepare) prepare();
  });
  child.start();
  const auto contents = [](const Fd& file) {
    std::string bytes(static_cast<std::size_t>(file.status().st_size), '\0');
    read_at(file, 0, bytes);
    return bytes;
  };
  return {child.wait().status, contents(output), contents(errors)};
}

std::optional<std::string> find_program(const std::string& name) {
  return find_program_in(environment("PATH").value_or("/bin:/usr/bin"), name);
}

std::optional<std::string> find_program_in(std::string_view folders, const std::string& name) {
  const auto runs = [](const std::string& path) {
    std::error_code ignored;
    return std::filesystem::is_regular_file(path, ignored) && ::access(path.c_str(), X_OK) == 0;
  };
  if (name.find('/') != std::string::npos) return runs(name) ? std::optional(name) : std::nullopt;
  for (const std::string_view folder : split(folders, ':')) {
    std::string path = std::filesystem::path(folder.empty() ? "." : folder) / name;
    if (runs(path)) return path;
  }
  return std::nullopt;
}

std::string program_directory() {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path();
}

}  // namespace opsample
