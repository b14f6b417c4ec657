#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libsample/control/settings.h"

namespace opsample {

// One session, from start to finish.
struct Recording {
  std::string directory;
  Settings settings{};
  std::vector<std::string> command{};  // none: record until interrupted, or until the targets exit
  bool follows_command = true;         // otherwise the command only sets the time
  bool append = false;
  bool per_task = false;
  bool as_sudo_user = false;
  bool adds_runtime_flags = false;
  std::optional<Nanoseconds> duration{};
  // For `operf --ssh` elsewhere, which signals the whole process group as a terminal does.
  bool is_remote = false;
};

struct RecordingResult {
  int status = 0;  // the command's
  bool has_samples = false;
  bool was_recorded = true;
  bool has_own_code = false;
  bool has_allocations = false;
};

RecordingResult record(const Recording& recording);

}  // namespace opsample
