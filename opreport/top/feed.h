#pragma once

#include "libsample/base/scratch_folder.h"
#include "libsample/cli/options.h"
#include "libsample/control/daemon_client.h"
#include "libsample/control/settings.h"

namespace opsample {

// The session that optop shows: a running daemon's, or a temporary one of its own.
class Feed {
 public:
  // Starts a daemon unless one is running and nothing says what to record. A command's output
  // would garble the screen, so `silences_command` discards it.
  Feed(const Arguments& arguments, bool silences_command);
  Feed(const Feed&) = delete;
  Feed& operator=(const Feed&) = delete;
  ~Feed();

  const std::string& session_file() const { return file_; }
  bool is_temporary() const { return daemon_.has_value(); }

  // Makes the latest samples readable. False once no more will come.
  bool refresh();

 private:
  void start(const Arguments& arguments, bool silences_command);

  std::string file_;
  Settings settings_;
  std::optional<ScratchFolder> folder_;
  std::unique_ptr<Child> command_;
  std::optional<DaemonClient> daemon_;
  bool has_ended_ = false;
};

// The options that say what to record.
std::vector<OptionGroup> feed_options();

}  // namespace opsample
