#pragma once

#include <functional>
#include <string>
#include <vector>

#include "libsample/base/file.h"
#include "libsample/base/types.h"

namespace opsample {

// A FUSE file system answers when its user's program chooses to, and not even SIGKILL ends a wait
// for it. These tell another user's from the kernel's own tables, without asking it anything.

inline constexpr const char* kOnStrangersFuse =
    "its file may be on another user's FUSE file system, which could hang the daemon; record as "
    "that "
    "user";

// Threads that may have a file system mounted where this process doesn't.
using Witnesses = std::vector<Tid>;

// Also true of one with a server, FUSE or not, that no witness has mounted.
bool is_strangers_fuse(std::uint64_t device, const Witnesses& witnesses);

// As open_at with O_PATH, but empty for a file on such a file system. Only the path's last part is
// checked, so what comes before must be the kernel's, as in /proc.
Fd safe_handle(int directory, const std::string& path, const Witnesses& witnesses, int flags = 0);

// The file at a path below `root`. It follows no link, and `visit` sees each folder on the way.
Fd safe_walk(Fd root, std::string_view path, const Witnesses& witnesses,
             const std::function<void(const Fd&)>& visit = {});

}  // namespace opsample
