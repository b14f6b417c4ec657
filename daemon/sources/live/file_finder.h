#pragma once

#include <optional>
#include <string>

#include "daemon/sources/live/process_roots.h"
#include "daemon/sources/records.h"

namespace opsample {

// What a file was reached through, which says how surely it is unchanged.
enum class FoundThrough {
  kPathAlone,
  kLiveProcess,
  kRunningExecutable,  // which the kernel lets nobody write to
};

struct FoundFile {
  Fd handle{};  // opened with O_PATH; empty if the file was not found
  FoundThrough through = FoundThrough::kPathAlone;
  std::string problem{};
};

// Finds the very inode that a mapping names, in whichever root its process has.
FoundFile find_mapped_file(const MappedFile& file, Range<RuntimeAddress> range, Tid tid,
                           ProcessRoots& roots);

// For a file that has been deleted, which only root may open through its mapping.
Fd find_among_open_files(const MappedFile& file, Tid tid);

// What is at the path in the thread's own root, opened with O_PATH.
Fd find_in_root_of(Tid tid, std::string_view path,
                   const std::function<void(const Fd&)>& visit_folder = {});

// Whether the open file is the inode that the mapping names.
bool is_mapped_file(const Fd& handle, const MappedFile& file);

// Whether a file can be trusted to hold what it held at `mapped`.
bool is_unchanged_since(const struct stat& status, WallTime mapped, FoundThrough through);

// The folders above the file, in its process's own root, that not everyone may enter.
std::vector<struct stat> closed_folders_above(const std::string& path, Tid tid);

// On btrfs, files in different subvolumes share a device and an inode number.
bool has_ambiguous_inodes(const Fd& handle);

}  // namespace opsample
