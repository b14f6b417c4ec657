#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "libsample/base/file.h"
#include "libsample/base/types.h"

namespace opsample {

struct ChildExit {
  int status = 0;  // as a shell gives it: 128 + N for signal N
  Nanoseconds user_time{};
  Nanoseconds system_time{};
};

// A child process, run without a shell. It is killed if it is dropped before it has been waited
// for or detached.
class Child {
 public:
  // Forks, runs `prepare` in the child, and holds the child there until start().
  explicit Child(const std::vector<std::string>& command,
                 const std::function<void()>& prepare = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  Pid pid() const { return pid_; }
  // Lets the child exec. Returns 0, or the errno that exec failed with.
  int start();
  void send_signal(int signal) const;
  ChildExit wait();
  std::optional<ChildExit> try_wait();
  void detach() { running_ = false; }

 private:
  std::optional<ChildExit> reap(int flags);

  Pid pid_{};
  bool running_ = false;
  Fd gate_;
};

struct CapturedRun {
  int status = 0;  // 127 if it could not be started
  std::string output{};
  std::string errors{};
};

CapturedRun run_and_capture(const std::vector<std::string>& command,
                            const std::function<void()>& prepare = {});

// The file that a shell would run for `name`.
std::optional<std::string> find_program(const std::string& name);
// The same, with these folders in place of $PATH.
std::optional<std::string> find_program_in(std::string_view folders, const std::string& name);

// The folder that holds the running program.
std::string program_directory();

// A connected pair of Unix stream sockets.
std::pair<Fd, Fd> socket_pair();

}  // namespace opsample
