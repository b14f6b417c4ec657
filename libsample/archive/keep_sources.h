#pragma once

#include <cstddef>
#include <string>

#include "libsample/annotate/source_files.h"

namespace opsample {

struct KeptCount {
  std::size_t kept = 0;
  std::size_t edited = 0;  // since the build, so they are not the text that ran
  std::size_t too_private = 0;
  std::size_t too_large = 0;
};

// Keeps the sampled source files of the user's own programs in the session's folder. The profile
// must have been named with lines.
KeptCount keep_sources(const Profile& profile, const std::string& session_file,
                       SourceFiles& sources);

}  // namespace opsample
