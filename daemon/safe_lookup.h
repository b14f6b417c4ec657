#pragma once

#include <functional>
#include <string>

#include "libsample/base/file.h"
#include "libsample/base/types.h"

namespace opsample {

// A FUSE file system answers when its user's program chooses to, and not even SIGKILL ends a wait
// for it. These tell another user's from the kernel's own tables, without asking it anything.

inline constexpr const char* kOnStrangersFuse =
    "its file is on another user's FUSE file system, which could hang the daemon; record as that "
    "user";

// `witness` is a thread that may have it mounted where this process doesn't.
bool is_strangers_fuse(std::uint64_t device, Tid witness);

// As open_at with O_PATH, but empty for a file on such a file system. Only the path's last part is
// checked, so what comes before must be the kernel's, as in /proc.
Fd safe_handle(int directory, const std::string& path, Tid witness, int flags = 0);

// The file at a path below `root`. It follows no link, and `visit` sees each folder on the way.
Fd safe_walk(Fd root, std::string_view path, Tid witness,
             const std::function<void(const Fd&)>& visit = {});

}  // namespace opsample
