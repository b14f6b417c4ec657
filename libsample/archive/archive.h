#pragma once

#include <map>
#include <string>
#include <vector>

#include "libsample/annotate/source_files.h"

namespace opsample {

// What reports need of a profile beside its sessions, under the names that they look for it by.
class ArchiveContents {
 public:
  // The profile must have been named with lines.
  ArchiveContents(const Profile& profile, SourceFiles& sources, bool with_sources);

  std::vector<std::string> original_paths() const;
  // What will be missing from the archive.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // Throws rather than write among other sessions. Returns the bytes written.
  std::uint64_t write(const std::string& folder, const std::vector<std::string>& session_files,
                      bool with_commands) const;

 private:
  struct Item {
    std::string original{};
    const Fd* file = nullptr;  // the one that was verified; a source is opened by its path
    std::string bytes{};       // of an item that has no original
  };

  void add_image(const CodeImage& image);
  void add_sources(const CodeImage& image, SourceFiles& sources);

  std::map<std::string, Item> items_;
  std::vector<std::string> warnings_;
};

}  // namespace opsample
