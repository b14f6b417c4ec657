#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "libsample/base/error.h"

namespace opsample {

// A new private folder, which is removed with all that is in it.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::string& parent) : path_(parent + "/.opsample-XXXXXX") {
    if (::mkdtemp(path_.data()) == nullptr) throw errno_error("cannot make a folder in {}", parent);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

}  // namespace opsample
