#pragma once

#include <string>
#include <thread>
#include <vector>

#include "libsample/base/child.h"
#include "libsample/base/scratch_folder.h"
#include "libsample/base/signals.h"

namespace opsample {

// One ssh connection, and a temporary folder at its far end. When the link is dropped, or breaks,
// the far end stops the recording and removes the folder by itself.
class SshLink {
 public:
  explicit SshLink(std::string host);
  SshLink(const SshLink&) = delete;
  SshLink& operator=(const SshLink&) = delete;
  ~SshLink();

  const std::string& machine() const { return machine_; }  // as `uname -m`
  bool has_operf() const { return has_operf_; }
  const std::string& folder() const { return folder_; }
  const std::string& local_folder() const { return scratch_.path(); }

  // Runs a shell script there, with the folder as $0 and `words` as "$@". Returns its status. An
  // empty Fd leaves it this process's input or output.
  int run(const std::string& script, const std::vector<std::string>& words, const Fd& input,
          const Fd& output) const;

 private:
  std::vector<std::string> command(bool is_master, const std::vector<std::string>& words) const;
  std::string read_greeting();
  void keep_alive(const std::stop_token& stop) const;

  std::string host_;
  ScratchFolder scratch_;
  SignalQueue signals_{SIGINT, SIGTERM, SIGHUP};
  Fd lifeline_;
  std::optional<Child> master_;
  std::string machine_;
  bool has_operf_ = false;
  std::string folder_;
  std::jthread heartbeat_;
};

}  // namespace opsample
