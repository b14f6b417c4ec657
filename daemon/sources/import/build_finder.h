#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/base/file.h"

namespace opsample {

// What `perf record` and `perf archive` keep of a build: its "elf", "vdso" or "kallsyms".
std::string in_perf_cache(const std::string& build_id, std::string_view what);

// Finds a recorded program: at its path, in perf's cache, or by its name below some folders.
class BuildFinder {
 public:
  struct File {
    std::string path;
    Fd contents;
  };

  explicit BuildFinder(const std::vector<std::string>& folders);

  // Only a file that has this build ID, and its code.
  std::optional<File> find(const std::string& path, const std::string& build_id) const;

 private:
  std::multimap<std::string, std::string, std::less<>> paths_by_name_;
};

}  // namespace opsample
