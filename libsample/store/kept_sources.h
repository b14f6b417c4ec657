#pragma once

// The text of sampled source files, as it was when the program ran. Each is a file in `images/`,
// named after the build that it belongs to. So it needs no lock and no row, follows a session
// through every renaming, and has its own list of readers, as a copy of a program has.

#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "libsample/store/session_directory.h"
#include "libsample/store/source_names.h"

namespace opsample {

inline constexpr std::uint64_t kLargestKeptSource = 4 << 20;

class KeptSources {
 public:
  // All of them together, in every session of the folder, take at most `limit` bytes.
  KeptSources(const SessionDirectory& directory, std::uint64_t limit);

  enum class Outcome { kKept, kTooPrivate, kTooLarge };
  // `readers` may read the session, beside the folder's owner. Debug information can name any path,
  // so a file is kept only if each of them could read it.
  Outcome keep(const std::string& name, const Fd& source, const std::vector<Reader>& readers);

 private:
  const SessionDirectory& directory_;
  std::uint64_t room_;
};

// `builds` has the content hashes and build IDs of the images that are still needed.
void prune_kept_sources(const SessionDirectory& directory, const std::set<std::string>& builds);

}  // namespace opsample
