#include "daemon/persist/remembered_contents.h"

#include <linux/magic.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "daemon/images/image.h"
#include "libsample/base/format.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

constexpr PrivateCache::Shelf kHashShelf{"hash", 1024, 128};
constexpr off_t kSmallestWorthRemembering = 128 << 10;
// A file's times are coarse, at worst a second, so another change this soon may leave them alone.
constexpr auto kTimesSettleAfter = std::chrono::seconds(2);

// Elsewhere a server or an overlay's maker says who owns a file, and when it changed. A disk that a
// user has brought is mounted nosuid.
bool has_trustworthy_status(const Fd& file) {
  constexpr auto kLocal = std::to_array<std::uint32_t>(
      {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC});
  struct statfs mount {};
  return ::fstatfs(file.get(), &mount) == 0 && (mount.f_flags & ST_NOSUID) == 0 &&
         std::ranges::count(kLocal, static_cast<std::uint32_t>(mount.f_type)) != 0;
}

bool others_can_change(const struct stat& status) {
  return (status.st_uid != 0 && status.st_uid != ::geteuid()) ||
         (status.st_mode & (S_IWGRP | S_IWOTH)) != 0;
}

std::string version_of(const struct stat& status) {
  return fmt::format("{} {} {} {}.{} {}.{}", status.st_dev, status.st_ino, status.st_size,
                     status.st_mtim.tv_sec, status.st_mtim.tv_nsec, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

}  // namespace

RememberedContents::RememberedContents(const Fd& file, PrivateCache cache)
    : file_(file), cache_(std::move(cache)) {
  const WallTime now = wall_now();
  const struct stat status = file.status();
  if (status.st_size < kSmallestWorthRemembering || others_can_change(status) ||
      FileStamp::time_of(status.st_ctim) + kTimesSettleAfter > now || !has_trustworthy_status(file))
    return;
  version_ = version_of(status);
  const std::string entry = cache_.find(kHashShelf, version_).value_or("");
  std::string_view words = entry;
  const std::string_view hash = take_word(words);
  const auto checksum = parse_integer<std::uint32_t>(take_word(words));
  if (is_content_hash(hash) && checksum) likely_ = {"", std::string(hash), checksum};
}

void RememberedContents::keep(const ImageIdentity& contents) const {
  if (contents.checksum && contents.content_hash != likely_.content_hash &&
      version_of(file_.status()) == version_)
    cache_.store(kHashShelf, version_,
                 fmt::format("{} {}", contents.content_hash, *contents.checksum));
}

}  // namespace opsample
