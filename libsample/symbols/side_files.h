#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

namespace opsample {

using FilesByName = std::multimap<std::string, std::string, std::less<>>;  // by base name

// Where the files that a program's debug information names may be now. Build trees get moved, and
// parts of them get copied.
struct SideFilePlaces {
  std::string root{};  // of the recorded machine's file system
  std::vector<std::string> program_files{};
  std::vector<std::string> search_folders{};
  std::shared_ptr<const FilesByName> listed_files{};

  // The files that could be the one that was at `recorded`, each once and the likeliest first.
  // The caller must check their ids.
  std::vector<std::string> find(const std::string& recorded) const;
};

}  // namespace opsample
