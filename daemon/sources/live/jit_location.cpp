#include "daemon/sources/live/jit_location.h"

#include <unistd.h>

#include "daemon/sources/image_names.h"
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

// The last of a field's numbers. In "Uid" that is the user who makes files, and in "NStgid" the pid
// in the process's own namespace.
template <class Number>
std::optional<Number> last_number_of(const std::string& status, std::string_view field) {
  return parse_integer<Number>(split(field_of(status, field), '\t').back());
}

std::optional<int> pid_in_jitdump_name(const std::string& path) {
  const std::string plain = without_deleted_suffix(path);
  const std::string_view name = base_name(plain);
  if ((!name.starts_with("jit-") && !name.starts_with("memfd:jit-")) || !name.ends_with(".dump"))
    return std::nullopt;
  return parse_integer<int>(name.substr(0, name.rfind('.')).substr(name.find('-') + 1));
}

}  // namespace

bool is_named_as_jitdump(const std::string& path) {
  return path.find("jit-") != std::string::npos && pid_in_jitdump_name(path).has_value();
}

bool is_own_jitdump(const std::string& path, const struct stat& file, Tid tid) {
  const std::string status = read_task_file(tid, "status");
  // A child inherits the mapping of its parent's file, which tells of other code.
  const auto pid = last_number_of<int>(status, "NStgid");
  if (pid && pid != pid_in_jitdump_name(path)) return false;
  return file.st_uid == 0 ||
         file.st_uid == last_number_of<uid_t>(status, "Uid").value_or(::geteuid());
}

std::optional<JitMapLocation> find_jit_map(Pid pid, Tid tid) {
  const std::string status = read_task_file(tid, "status");
  const auto user = last_number_of<uid_t>(status, "Uid");
  Fd folder = find_in_root_of(tid, "tmp");
  const struct stat theirs = folder.status();
  struct stat ours {};
  if (!user || !folder) return std::nullopt;

  // A process names its map by the pid that it has in its own namespace.
  const auto inner_pid = last_number_of<int>(status, "NStgid");
  JitMapLocation place{inner_pid ? Pid{*inner_pid} : pid, pid, user, start_of(pid)};
  if (::lstat("/tmp", &ours) != 0 || ours.st_dev != theirs.st_dev || ours.st_ino != theirs.st_ino) {
    // Held open, since a container's mounts go when its last process does.
    place.folder = std::make_shared<Fd>(std::move(folder));
  }
  return place;
}

}  // namespace opsample
