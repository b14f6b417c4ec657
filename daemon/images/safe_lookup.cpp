#include "daemon/images/safe_lookup.h"

#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "libsample/base/error.h"
#include "libsample/base/format.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

// "36 35 0:42 / /mnt rw - fuse.sshfs source rw,user_id=1000". Blanks within a field are escaped.
// Nothing if the table doesn't have the device.
std::optional<bool> is_listed_as_strangers(const std::string& table, std::string_view device) {
  constexpr std::size_t kLongestTable = 256 << 20;
  const std::string text =
      read_all(checked(open_at(AT_FDCWD, table, O_RDONLY)), kLongestTable).value_or("");
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = split(line, ' ');
    if (fields.size() < 10 || fields[2] != device) continue;
    if (!fields[fields.size() - 3].starts_with("fuse")) return false;
    const std::string own = fmt::format("user_id={}", ::geteuid());
    // One that was mounted in a user namespace has its ids, and turns outsiders away by itself.
    return std::ranges::none_of(split(fields.back(), ','), [&](std::string_view option) {
      return option == "user_id=0" || option == own;
    });
  }
  return std::nullopt;
}

}  // namespace

void throw_if_passing_fault(int code) {
  constexpr std::array kPassing{EMFILE, ENFILE,    ENOMEM,   EIO,      EAGAIN,
                                EINTR,  ETIMEDOUT, ENOTCONN, EHOSTDOWN};
  if (std::ranges::count(kPassing, code) > 0) throw Error("{}", errno_text(code));
}

Fd checked(Fd just_opened) {
  if (!just_opened) throw_if_passing_fault(errno);
  return just_opened;
}

struct stat checked_status(const Fd& file) {
  return unless_reading_fails([&] { return file.status(); });
}

bool is_strangers_fuse(std::uint64_t device, const MountViewers& viewers) {
  if (major(device) != 0) return false;
  // Of the file systems without a disk, only those with a server have an entry by this name.
  const std::string name = fmt::format("0:{}", minor(device));
  if (::access(("/sys/class/bdi/" + name).c_str(), F_OK) != 0) return false;
  if (const auto own = is_listed_as_strangers("/proc/self/mountinfo", name)) return *own;
  for (const Tid viewer : viewers) {
    if (const auto theirs =
            is_listed_as_strangers(fmt::format("/proc/{}/mountinfo", raw(viewer)), name))
      return *theirs;
  }
  return true;
}

Fd safe_handle(int directory, const std::string& path, const MountViewers& viewers, int flags) {
  Fd handle = checked(open_at(directory, path, O_PATH | flags));
  struct statx status {};
  if (!handle || ::statx(handle.get(), "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, 0, &status) != 0 ||
      is_strangers_fuse(makedev(status.stx_dev_major, status.stx_dev_minor), viewers)) {
    return {};
  }
  return handle;
}

Fd safe_walk(Fd root, std::string_view path, const MountViewers& viewers,
             const std::function<void(const Fd&)>& visit) {
  Fd reached = std::move(root);
  for (const std::string_view part : split(path, '/')) {
    if (!reached || part.empty()) continue;
    if (visit) visit(reached);
    reached = safe_handle(reached.get(), std::string(part), viewers, O_NOFOLLOW);
  }
  return reached;
}

}  // namespace opsample
