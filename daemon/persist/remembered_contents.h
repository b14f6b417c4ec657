#pragma once

#include <string>

#include "daemon/images/private_cache.h"
#include "libsample/elf/image_identity.h"

namespace opsample {

// What earlier recordings know of an open file's contents, so that it is hashed only once.
class RememberedContents {
 public:
  // Make it before the file is read.
  RememberedContents(const Fd& file, PrivateCache cache);

  // Only if none but root and this process's user can change the file. Any other owner could do so
  // without a trace in its times or its checksum, and have it pass for somebody else's program.
  bool can_be_kept() const { return !version_.empty(); }
  // Its checksum must still be checked: a write through a mapping need not move the file's times.
  const ImageIdentity& likely() const { return likely_; }
  // These must have been read from the file itself, and not from a copy.
  void keep(const ImageIdentity& contents) const;

 private:
  const Fd& file_;
  PrivateCache cache_;
  std::string version_;
  ImageIdentity likely_;
};

}  // namespace opsample
