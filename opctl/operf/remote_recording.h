#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libsample/record/recording.h"

namespace opsample {

// Set for the operf at the far end, which then leaves the advice to the near one.
inline constexpr const char* kRemoteVariable = "OPSAMPLE_OVER_SSH";

struct RemoteRecording {
  std::string host;
  std::string directory;                 // here
  std::vector<std::string> arguments{};  // for the operf there
  std::optional<std::string> release{};  // a tarball, or a folder of them
};

// Records on another machine, and leaves the session here.
RecordingResult record_remotely(const RemoteRecording& recording);

}  // namespace opsample
