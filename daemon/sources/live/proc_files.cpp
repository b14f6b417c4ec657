#include "daemon/sources/live/proc_files.h"

#include <sys/sysmacros.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include "daemon/images/safe_lookup.h"
#include "libsample/base/format.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

template <class Id>
std::vector<Id> numbered_entries(const std::string& folder) {
  std::vector<Id> ids;
  for (const std::string& name : list_directory(folder)) {
    if (const auto number = parse_integer<int>(name)) ids.push_back(Id{*number});
  }
  std::ranges::sort(ids);
  return ids;
}

// Two hexadecimal numbers with one character between them.
std::pair<std::uint64_t, std::uint64_t> hex_pair(std::string_view text, char separator) {
  const std::size_t middle = text.find(separator);
  return {parse_integer<std::uint64_t>(text.substr(0, middle), 16).value_or(0),
          parse_integer<std::uint64_t>(text.substr(middle + 1), 16).value_or(0)};
}

}  // namespace

std::string task_path(Tid tid, std::string_view file) {
  return fmt::format("/proc/{}/{}", raw(tid), file);
}

std::string read_task_file(Tid tid, std::string_view file) {
  constexpr std::size_t kLongest = 256 << 20;
  return read_all(checked(open_at(AT_FDCWD, task_path(tid, file), O_RDONLY)), kLongest)
      .value_or("");
}

std::vector<Pid> all_processes() { return numbered_entries<Pid>("/proc"); }

std::vector<Tid> threads_of(Pid pid) {
  return unless_reading_fails(
      [&] { return numbered_entries<Tid>(task_path(main_thread_of(pid), "task")); });
}

std::optional<Pid> process_of(Tid tid) {
  const auto pid = parse_integer<int>(field_of(read_task_file(tid, "status"), "Tgid"));
  return pid ? std::optional(Pid{*pid}) : std::nullopt;
}

std::string cgroup_of(Tid tid) {
  // Samples name the cgroup of the perf_event controller: its own hierarchy, else the unified one.
  const std::string text = read_task_file(tid, "cgroup");
  std::string unified;
  for (const std::string_view line : split(text, '\n')) {
    const std::size_t path = line.find(":/");
    if (path == std::string_view::npos) continue;
    if (line.substr(0, path).find("perf_event") != std::string_view::npos) {
      return std::string(line.substr(path + 1));
    }
    if (line.starts_with("0::")) unified = line.substr(path + 1);
  }
  return unified;
}

std::string read_memory(Tid tid, Range<RuntimeAddress> range) {
  std::string bytes(range.size(), '\0');
  // One call reads up to the first page that is not mapped.
  const Fd memory = checked(open_at(AT_FDCWD, task_path(tid, "mem"), O_RDONLY));
  const ssize_t got =
      ::pread(memory.get(), bytes.data(), bytes.size(), static_cast<off_t>(raw(range.start)));
  bytes.resize(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  return bytes;
}

std::vector<MapsLine> parse_maps(std::string_view text) {
  std::vector<MapsLine> lines;
  for (std::string_view rest : split(text, '\n')) {
    const auto [start, end] = hex_pair(take_word(rest), '-');
    if (start >= end) continue;
    MapsLine line{.range = {RuntimeAddress{start}, RuntimeAddress{end}}};
    line.is_code = take_word(rest).find('x') != std::string_view::npos;
    line.offset = FileOffset{parse_integer<std::uint64_t>(take_word(rest), 16).value_or(0)};
    const auto [major, minor] = hex_pair(take_word(rest), ':');
    line.file.device = makedev(major, minor);
    line.file.inode = parse_integer<std::uint64_t>(take_word(rest)).value_or(0);
    std::string& path = line.file.path;
    path = rest.substr(std::min(rest.find_first_not_of(' '), rest.size()));
    for (auto at = path.find("\\012"); at != std::string::npos; at = path.find("\\012", at)) {
      path.replace(at, 4, "\n");
    }
    lines.push_back(std::move(line));
  }
  return lines;
}

std::string this_machine() {
  utsname system{};
  ::uname(&system);
  return system.machine;
}

bool is_in_pid_namespace() {
  constexpr ino_t kInitialPidNamespace = 0xEFFFFFFC;  // PROC_PID_INIT_INO
  struct stat status {};
  return ::stat("/proc/self/ns/pid", &status) == 0 && status.st_ino != kInitialPidNamespace;
}

}  // namespace opsample
