#pragma once

// The files of a session's `images/` on the server. Each belongs to a build: an image's content
// hash or build ID, or for scripts the start of their recording.

#include <set>
#include <string>

#include "opfleet/server/fleet.h"

namespace opsample {

enum class SentFiles { kAll, kImages, kNone };

class FileUploads {
 public:
  explicit FileUploads(SentFiles which) : which_(which) {}

  // Sends those of these builds that the fleet doesn't have whole.
  void send(Fleet& fleet, const std::string& session_folder, const std::set<std::string>& builds);
  void forget() { settled_.clear(); }

 private:
  SentFiles which_;
  std::set<std::string> settled_;
};

// Fetches those of these builds that the folder lacks.
void download_files(Fleet& fleet, const std::string& session_folder,
                    const std::set<std::string>& builds);

}  // namespace opsample
