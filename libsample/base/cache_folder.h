#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <optional>
#include <string>

#include "libsample/base/text.h"

namespace opsample {

// Where this user's reports keep what they can make again. It may not exist yet.
inline std::optional<std::string> user_cache_folder() {
  const auto home = environment("HOME");
  const auto base = environment("XDG_CACHE_HOME");
  if (!home && !base) return std::nullopt;
  const std::string folder = base ? *base : *home + "/.cache";
  // Root with a user's HOME would leave files there that the user can't remove, and trust theirs.
  struct stat owner {};
  if ((::stat(folder.c_str(), &owner) == 0 || (home && ::stat(home->c_str(), &owner) == 0)) &&
      owner.st_uid != ::geteuid()) {
    return std::nullopt;
  }
  return folder + "/opsample";
}

}  // namespace opsample
