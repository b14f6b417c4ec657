#include "daemon/sources/live/cgroups.h"

#include <algorithm>
#include <filesystem>

#include "libsample/base/text.h"

namespace opsample {
namespace {

namespace fs = std::filesystem;

// The perf_event controller has a version 1 hierarchy of its own, or else is in the unified one.
std::string find_hierarchy() {
  const std::string mounts = read_kernel_file("/proc/self/mounts");
  std::string unified;
  for (const std::string_view line : split(mounts, '\n')) {
    const auto fields = split(line, ' ');  // device, folder, type, options
    if (fields.size() < 4) continue;
    if (fields[2] == "cgroup" && std::ranges::count(split(fields[3], ','), "perf_event") > 0) {
      return std::string(fields[1]);
    }
    if (fields[2] == "cgroup2" && unified.empty()) unified = fields[1];
  }
  return unified;
}

}  // namespace

std::vector<CgroupNamed> list_cgroups() {
  const std::string root = find_hierarchy();
  std::vector<CgroupNamed> cgroups;
  const auto add = [&](const std::string& folder) {
    struct stat status {};
    if (::stat(folder.c_str(), &status) != 0) return;
    cgroups.push_back({CgroupId{status.st_ino}, folder == root ? "/" : folder.substr(root.size())});
  };
  add(root);
  std::error_code failure;
  for (fs::recursive_directory_iterator
           entry(root, fs::directory_options::skip_permission_denied, failure),
       end;
       !failure && entry != end; entry.increment(failure)) {
    std::error_code ignored;
    if (entry->is_directory(ignored)) add(entry->path());
  }
  return cgroups;
}

}  // namespace opsample
