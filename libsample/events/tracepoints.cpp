#include "libsample/events/tracepoints.h"

#include <linux/mount.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

// A mount that is attached nowhere, so that the system is left as it was. glibc wraps these system
// calls only from 2.36.
Fd mount_privately() {
  const Fd context(static_cast<int>(::syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC)));
  if (!context ||
      ::syscall(SYS_fsconfig, context.get(), FSCONFIG_CMD_CREATE, nullptr, nullptr, 0) != 0) {
    return {};
  }
  return Fd(static_cast<int>(::syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, 0)));
}

}  // namespace

Tracepoints::Tracepoints(std::string folder) : folder_(std::move(folder)) {
  if (!folder_.empty()) return;
  problem_ =
      "tracefs is not mounted; use sudo, or `sudo mount -t tracefs -o mode=755 none "
      "/sys/kernel/tracing`";
  for (const char* place : {"/sys/kernel/debug/tracing/events", "/sys/kernel/tracing/events"}) {
    if (::access(place, R_OK | X_OK) == 0) folder_ = place;
  }
  if (folder_.empty() && errno == EACCES) {
    problem_ = "only root may read tracefs; use sudo, or `sudo chmod -R o+rX /sys/kernel/tracing`";
  }
  if (folder_.empty()) mount_ = mount_privately();
  if (mount_) folder_ = mount_.proc_path() + "/events";
  if (!folder_.empty()) problem_.clear();
}

std::vector<std::string> Tracepoints::names(const std::string& pattern) const {
  const std::string wanted = lower_case(pattern);
  std::vector<std::string> found;
  for (const std::string& system : list_directory(folder_)) {
    if (!glob_matches(wanted.substr(0, wanted.find(':')), lower_case(system))) continue;
    for (const std::string& event : list_directory(folder_ + "/" + system)) {
      std::string name = fmt::format("{}:{}", system, event);
      // Not everything in the folder is an event, and some of ftrace's own have no id.
      const std::string id = fmt::format("{}/{}/{}/id", folder_, system, event);
      if (glob_matches(wanted, lower_case(name)) && ::access(id.c_str(), F_OK) == 0)
        found.push_back(std::move(name));
    }
  }
  std::ranges::sort(found);
  return found;
}

std::optional<std::size_t> Tracepoints::offset_of(const std::string& name,
                                                  std::string_view field) const {
  std::string path = name;
  std::ranges::replace(path, ':', '/');
  const std::string format = read_kernel_file(fmt::format("{}/{}/format", folder_, path));
  const std::string before = fmt::format(" {};\toffset:", field);
  const std::size_t at = format.find(before);
  if (at == std::string::npos) return std::nullopt;
  return parse_integer<std::size_t>(
      split(std::string_view(format).substr(at + before.size()), ';').front());
}

EventCode Tracepoints::code_of(const std::string& name) const {
  std::string path = name;
  std::ranges::replace(path, ':', '/');
  const auto id =
      parse_integer<std::uint64_t>(trim(read_kernel_file(fmt::format("{}/{}/id", folder_, path))));
  if (!id) throw Error("cannot read the id of the tracepoint {}; use sudo", name);
  return {.type = PERF_TYPE_TRACEPOINT, .config = *id};
}

}  // namespace opsample
