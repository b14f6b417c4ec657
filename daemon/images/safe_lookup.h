#pragma once

#include <cerrno>
#include <functional>
#include <string>
#include <vector>

#include "libsample/base/file.h"
#include "libsample/base/types.h"

namespace opsample {

// A passing fault, such as a lack of descriptors or an I/O error, says nothing about the file, and
// must not be taken for its absence. These throw for one, so that the work is tried again.
void throw_if_passing_fault(int code);
Fd checked(Fd just_opened);
struct stat checked_status(const Fd& file);
// libelf takes a failed read for a damaged file, and only errno tells the two apart.
template <class Read>
auto unless_reading_fails(Read read) {
  errno = 0;
  auto result = read();
  throw_if_passing_fault(errno);
  return result;
}

// A FUSE file system answers when its user's program chooses to, and not even SIGKILL ends a wait
// for it. These tell another user's from the kernel's own tables, without asking it anything.

inline constexpr const char* kOnStrangersFuse =
    "its file may be on another user's FUSE file system, which could hang the daemon; record as "
    "that "
    "user";

// Threads that may have a file system mounted where this process doesn't.
using MountViewers = std::vector<Tid>;

// Also true of one with a server, FUSE or not, that no viewer has mounted.
bool is_strangers_fuse(std::uint64_t device, const MountViewers& viewers);

// As open_at with O_PATH, but empty for a file on such a file system. Only the path's last part is
// checked, so what comes before must be the kernel's, as in /proc.
Fd safe_handle(int directory, const std::string& path, const MountViewers& viewers, int flags = 0);

// The file at a path below `root`. It follows no link, and `visit` sees each folder on the way.
Fd safe_walk(Fd root, std::string_view path, const MountViewers& viewers,
             const std::function<void(const Fd&)>& visit = {});

}  // namespace opsample
