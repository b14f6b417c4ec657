#pragma once

#include <optional>
#include <string>

#include "libsample/cli/options.h"
#include "libsample/control/daemon_client.h"
#include "libsample/control/settings.h"

namespace opsample {

// opctl's actions on one session folder, with a daemon there or without.
class Controller {
 public:
  explicit Controller(const Arguments& arguments);

  void set_up();
  void start() { launch(true); }
  void start_paused() { launch(false); }
  void stop();
  void dump();
  void reset();
  void save();
  void import_recording();
  void shut_down();
  void show_status();
  void list_sessions();
  void list_events();

 private:
  void launch(bool sample);
  // The stored settings with the command line's on top.
  Settings settings() const;
  std::optional<DaemonClient> find_daemon() const;
  Fd lock_without_daemon() const;
  // The option that names this folder, if a command needs one.
  std::string directory_option() const;

  const Arguments& arguments_;
  std::string path_;
  std::optional<SessionDirectory> directory_;
};

}  // namespace opsample
