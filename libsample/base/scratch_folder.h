#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>
#include <utility>

#include "libsample/base/error.h"
#include "libsample/base/text.h"

namespace opsample {

// A new private folder, which is removed with all that is in it.
class ScratchFolder {
 public:
  // In $TMPDIR.
  ScratchFolder() {
    const std::string parent = environment("TMPDIR").value_or("/tmp");
    if (!make(parent + "/opsample-XXXXXX")) {
      throw Restricted("cannot make a folder in {}: {}; set TMPDIR to one that you can write in",
                       parent, errno_text(errno));
    }
  }
  // Hidden, so that it can stand among a user's files.
  explicit ScratchFolder(const std::string& parent) {
    if (!make(parent + "/.opsample-XXXXXX"))
      throw errno_error("cannot make a folder in {}", parent);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    if (!is_kept_) std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }
  void keep() { is_kept_ = true; }

 private:
  bool make(std::string pattern) {
    path_ = std::move(pattern);
    return ::mkdtemp(path_.data()) != nullptr;
  }

  std::string path_;
  bool is_kept_ = false;
};

}  // namespace opsample
