#pragma once

#include <optional>
#include <string>

#include "libsample/control/messages.h"
#include "libsample/control/settings.h"

namespace opsample {

// What a session folder takes on disk, in bytes.
struct FolderSize {
  std::uint64_t session = 0;  // the current one, with its log
  std::uint64_t images = 0;   // the copies of programs, and the kept sources
  std::uint64_t saved_sessions = 0;
  std::uint64_t whole = 0;
};

// What `opctl --status` says, in text or in JSON.
struct FolderStatus {
  std::string directory;
  Settings settings;  // the daemon's, if one is running
  bool has_daemon = false;
  bool has_session = false;
  Status state{};  // without a daemon, only the events that are set and the counts that are stored
  FolderSize size{};
};

FolderStatus read_status(const std::string& directory, const Settings& stored,
                         const std::optional<Status>& daemon);
std::string status_text(const FolderStatus& status);
std::string status_json(const FolderStatus& status);

}  // namespace opsample
