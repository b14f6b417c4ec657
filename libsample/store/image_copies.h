#pragma once

#include <string>

#include "libsample/store/session_directory.h"

namespace opsample {

inline constexpr std::uint64_t kLargestImageCopy = std::uint64_t{1} << 30;

// Keeps a copy of `source` in the folder's `images/`, and returns its content hash. The copy is
// no more readable than its source, so there is none if the folder's owner can't read that.
// `is_public` is for code that every process has, whatever its file's mode.
std::string keep_image_copy(const SessionDirectory& directory, const Fd& source, bool is_public);

// Removes the copies that no session in the folder needs. The caller holds the folder's lock.
void prune_image_copies(const SessionDirectory& directory);

// Copies a whole file, by reflink where the file system has that.
void copy_contents(const Fd& source, const Fd& target, std::string_view what);
// Reports compare a program's time with its sources', to warn of those that were edited since.
void copy_times(const Fd& source, const Fd& target);

}  // namespace opsample
