#include "daemon/sources/live/jit_location.h"

#include <unistd.h>

#include "daemon/sources/live/file_finder.h"
#include "daemon/sources/live/proc_files.h"
#include "libsample/base/clock.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

// A little before the truth: both this and files' times are rounded down to a tick.
WallTime start_of(Pid pid) {
  constexpr std::size_t kStartField = 19;  // counted from the state, which follows the name
  const std::string stat = read_task_file(main_thread_of(pid), "stat");
  const auto fields = split(trim(std::string_view(stat).substr(stat.rfind(')') + 1)), ' ');
  const auto ticks =
      fields.size() > kStartField ? parse_integer<std::int64_t>(fields[kStartField]) : std::nullopt;
  if (!ticks) return {};
  const WallTime boot = wall_now() - read_clock(CLOCK_BOOTTIME);
  return boot + std::chrono::milliseconds(*ticks * 1000 / ::sysconf(_SC_CLK_TCK) - 20);
}

}  // namespace

std::optional<JitMapLocation> find_jit_map(Pid pid, Tid tid) {
  const std::string status = read_task_file(tid, "status");
  const auto users = split(field_of(status, "Uid"), '\t');  // the last is the one that makes files
  const auto user = parse_integer<uid_t>(users.back());
  Fd folder = find_in_root_of(tid, "tmp");
  const struct stat theirs = folder.status();
  struct stat ours {};
  if (!user || !folder) return std::nullopt;

  // A process names its map by the pid that it has in its own namespace.
  const auto inner_pid = parse_integer<int>(split(field_of(status, "NStgid"), '\t').back());
  JitMapLocation place{inner_pid ? Pid{*inner_pid} : pid, pid, user, start_of(pid)};
  if (::lstat("/tmp", &ours) != 0 || ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino) {
    // Held open, since a container's mounts go when its last process does.
    place.folder = std::make_shared<Fd>(std::move(folder));
  }
  return place;
}

}  // namespace opsample
