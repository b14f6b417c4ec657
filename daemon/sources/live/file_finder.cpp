#include "daemon/sources/live/file_finder.h"

#include <linux/fs.h>
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/statfs.h>

#include <array>
#include <ctime>
#include <filesystem>

#include "daemon/images/safe_lookup.h"
#include "daemon/sources/image_names.h"
#include "daemon/sources/live/proc_files.h"
#include "libsample/base/format.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

enum class Match { kNo, kByInodeAlone, kExact };

unsigned long file_system_of(const Fd& handle) {
  struct statfs status {};
  ::fstatfs(handle.get(), &status);
  return static_cast<unsigned long>(status.f_type) & 0xffffffff;
}

// ext4 hands a deleted file's number to the next new one, with another generation.
bool is_other_generation(const Fd& handle, std::uint64_t generation) {
  if (generation == 0 || file_system_of(handle) != EXT4_SUPER_MAGIC) return false;
  const Fd file = checked(reopen_regular(handle));
  std::array<std::uint32_t, 2> actual{};  // the request's size says long; the kernel writes an int
  return file && ::ioctl(file.get(), FS_IOC_GETVERSION, actual.data()) == 0 &&
         actual[0] != static_cast<std::uint32_t>(generation);
}

Match compare(const Fd& handle, const MappedFile& file) {
  if (!handle) return Match::kNo;
  // Another file than the wanted one may be on a hung mount, so it is ruled out from the cache.
  constexpr std::uint64_t kWithoutLayer = ~std::uint64_t{0} >> 16;
  struct statx cached {};
  if (::statx(handle.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO, &cached) == 0 &&
      ((cached.stx_ino ^ file.inode) & kWithoutLayer) != 0) {
    return Match::kNo;
  }
  const struct stat status = checked_status(handle);
  if (status.st_dev == file.device && status.st_ino == file.inode) {
    return is_other_generation(handle, file.generation) ? Match::kNo : Match::kExact;
  }
  // On these, stat and the mapping give different devices; overlayfs may also put a layer's number
  // in the inode's top bits.
  const auto type = file_system_of(handle);
  const std::uint64_t mask = type == OVERLAYFS_SUPER_MAGIC ? kWithoutLayer : ~std::uint64_t{0};
  const bool devices_differ = type == OVERLAYFS_SUPER_MAGIC || type == BTRFS_SUPER_MAGIC;
  return devices_differ && (status.st_ino & mask) == (file.inode & mask) ? Match::kByInodeAlone
                                                                         : Match::kNo;
}

FoundFile find_in_other_roots(const MappedFile& file, Tid tid, ProcessRoots& roots) {
  FoundFile found;
  const MountViewers viewers = roots.viewers(tid);
  roots.for_each([&](Fd root) {
    Fd handle = safe_walk(std::move(root), file.path, viewers);
    const Match match = compare(handle, file);
    if (match == Match::kNo) return false;
    if (match == Match::kByInodeAlone && found.handle) {
      const auto first = FileStamp::of(found.handle.status());
      const auto second = FileStamp::of(handle.status());
      if (first.size != second.size || first.modified != second.modified) {
        found = {.problem = "its process exited, and several containers have such a file"};
        return true;
      }
    }
    found.handle = std::move(handle);
    return match == Match::kExact;
  });
  if (!found.handle && found.problem.empty())
    found.problem = "its process exited before the file could be opened";
  return found;
}

}  // namespace

Fd find_in_root_of(Tid tid, std::string_view path,
                   const std::function<void(const Fd&)>& visit_folder) {
  return safe_walk(safe_handle(AT_FDCWD, task_path(tid, "root"), {tid}), path, {tid}, visit_folder);
}

FoundFile find_mapped_file(const MappedFile& file, Range<RuntimeAddress> range, Tid tid,
                           ProcessRoots& roots) {
  if (is_strangers_fuse(file.device, roots.viewers(tid))) return {.problem = kOnStrangersFuse};
  const std::string by_range = fmt::format("map_files/{:x}-{:x}", raw(range.start), raw(range.end));
  for (const std::string& link : {std::string("exe"), by_range}) {
    Fd handle = safe_handle(AT_FDCWD, task_path(tid, link), {tid});
    if (is_mapped_file(handle, file))
      return {std::move(handle),
              link == "exe" ? FoundThrough::kRunningExecutable : FoundThrough::kLiveProcess};
  }
  if (Fd handle = find_in_root_of(tid, file.path); is_mapped_file(handle, file))
    return {std::move(handle), FoundThrough::kLiveProcess};
  FoundFile found = find_in_other_roots(file, tid, roots);
  if (!found.handle && open_directory(task_path(tid, "root"))) {
    found.problem = "its file was deleted or replaced, and only root can still open it";
  }
  return found;
}

Fd find_among_open_files(const MappedFile& file, Tid tid) {
  constexpr int kMostDescriptors = 1024;  // a runtime opens such a file as it starts
  if (is_strangers_fuse(file.device, {tid})) return {};
  const Fd folder = open_directory(task_path(tid, "fd"));
  const auto name_of = [](const std::string& path) {
    return std::string(base_name(without_deleted_suffix(path)));
  };
  for (int number = 0; folder && number < kMostDescriptors; ++number) {
    // On some file systems an inode's number alone could be that of another file.
    std::error_code ignored;
    const std::string link = task_path(tid, fmt::format("fd/{}", number));
    if (name_of(std::filesystem::read_symlink(link, ignored)) != name_of(file.path)) continue;
    Fd handle = safe_handle(folder.get(), std::to_string(number), {tid});
    if (is_mapped_file(handle, file)) return handle;
  }
  return {};
}

bool is_mapped_file(const Fd& handle, const MappedFile& file) {
  return compare(handle, file) != Match::kNo;
}

bool is_unchanged_since(const struct stat& status, WallTime mapped, FoundThrough through) {
  timespec tick{};  // a file's times lag behind the clock by up to this
  ::clock_getres(CLOCK_REALTIME_COARSE, &tick);
  const WallTime changed = FileStamp::time_of(status.st_ctim);
  if (changed + Nanoseconds(through == FoundThrough::kPathAlone ? tick.tv_nsec : 0) < mapped)
    return true;
  // A board that boots without a clock has all of its files in the future.
  if (changed > wall_now() + std::chrono::minutes(1)) return true;
  // Deleting or renaming a file moves its ctime too, and `cp -p` sets its mtime back.
  return FileStamp::time_of(status.st_mtim) <= mapped &&
         (through == FoundThrough::kRunningExecutable || status.st_nlink == 0);
}

std::vector<struct stat> closed_folders_above(const std::string& path, Tid tid) {
  std::vector<struct stat> closed;
  find_in_root_of(tid, path, [&](const Fd& handle) {
    const struct stat folder = handle.status();
    if (S_ISDIR(folder.st_mode) && (folder.st_mode & S_IXOTH) == 0) closed.push_back(folder);
  });
  return closed;
}

bool has_ambiguous_inodes(const Fd& handle) { return file_system_of(handle) == BTRFS_SUPER_MAGIC; }

}  // namespace opsample
