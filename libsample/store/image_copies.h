#pragma once

#include <functional>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "libsample/elf/image_identity.h"
#include "libsample/store/session_directory.h"

namespace opsample {

inline constexpr std::uint64_t kLargestImageCopy = std::uint64_t{1} << 30;

struct ImageSource {
  const Fd& file;
  std::vector<struct stat> closed_folders;  // above it, as its process saw them
  bool is_public;                           // every process has this code, whatever the file's mode
  ImageIdentity likely{};                   // its contents, if it still has their checksum
  bool is_trusted = false;                  // no other user can change it
};

// Adds to the folder's `images/`. Several threads may do so at once.
class ImageCopies {
 public:
  // `max_size` is the limit on the folder, or 0. A file larger than a quarter of it is only hashed.
  ImageCopies(const SessionDirectory& directory, std::uint64_t max_size)
      : directory_(directory.duplicate()), max_size_(max_size) {}

  // Keeps a copy, and returns its content hash and checksum. The copy is no more readable than its
  // source, so there is none if the folder's owner can't read that. Throws rather than take the
  // disk space that the counts need.
  ImageIdentity keep(const ImageSource& image);

 private:
  bool is_new_size(std::uint64_t size);
  ImageIdentity make_copy(const ImageSource& image);

  const SessionDirectory directory_;
  const std::uint64_t max_size_;
  std::mutex mutex_;
  std::set<std::uint64_t> sizes_;  // of every copy, and of some that have been removed
  std::size_t list_again_at_ = 0;
};

// Removes the copies and kept sources that no session in the folder needs, but for those with these
// hashes. The caller holds the folder's lock.
void prune_image_copies(const SessionDirectory& directory,
                        const std::set<std::string>& needed = {});

// Removes what a daemon that was killed had begun to copy.
void remove_partial_copies(const SessionDirectory& directory);

// Removes copies until those that no saved session needs take at most `limit` bytes. `ranking`
// gives the hashes that are worth keeping, the most valuable first.
void limit_image_copies(const SessionDirectory& directory, std::uint64_t limit,
                        const std::function<std::vector<std::string>()>& ranking);

// Copies a whole file, by reflink where the file system has that.
void copy_contents(const Fd& source, const Fd& target, std::string_view what);
// Reports compare a program's time with its sources', to warn of those that were edited since.
void copy_times(const Fd& source, const Fd& target);

}  // namespace opsample
