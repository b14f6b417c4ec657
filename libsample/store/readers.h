#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "libsample/base/file.h"

namespace opsample {

// A user or a group that may read a session, beside its owner.
struct Reader {
  enum class Kind { kUser, kGroup };
  Kind kind;
  id_t id;

  bool operator==(const Reader&) const = default;
};

// The users and groups that the file's ACL names.
std::vector<Reader> readers_of(const Fd& file);

// Adds the readers to the ACL of a file or folder. False, with errno set, on failure.
bool grant(const Fd& file, const std::vector<Reader>& readers);

// Leaves the file to its owner alone.
void revoke_all(const Fd& file);

// Whether the modes of an open file, and of the folders above it, let the reader read it. It errs
// towards no: a user's groups are not looked up, and an ACL must allow everyone.
// `other_folders` are those above it in another mount namespace.
bool may_read(const Reader& reader, const Fd& file, const std::vector<struct stat>& other_folders);

}  // namespace opsample
