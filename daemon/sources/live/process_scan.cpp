#include "daemon/sources/live/process_scan.h"

#include <filesystem>

#include "daemon/sources/live/proc_files.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

std::string read_link(Tid tid, std::string_view name) {
  std::error_code ignored;
  return std::filesystem::read_symlink(task_path(tid, name), ignored);
}

// Text that was moved onto huge pages shows as anonymous memory where the file's next pages
// belong. If it holds those very bytes, this gives the mapping that it stands for.
std::optional<Mapping> find_remapped_text(Pid pid, Tid tid, const MapsLine& before,
                                          const MapsLine& line, LiveImages& images) {
  if (before.range.end != line.range.start || before.file.inode == 0) return std::nullopt;
  Mapping neighbour{before.range, before.offset};
  images.identify(neighbour, before.file, pid, tid, std::nullopt);
  if (neighbour.image->row.kind != ImageKind::kElf) return std::nullopt;
  const FileOffset offset = before.offset + before.range.size();
  constexpr std::size_t kCompared = 4096;
  std::string in_file(kCompared, '\0');
  read_at(images.open(neighbour, tid), raw(offset), in_file);
  if (in_file.find_first_not_of('\0') == std::string::npos ||
      in_file != read_memory(tid, {line.range.start, line.range.start + kCompared})) {
    return std::nullopt;
  }
  return Mapping{line.range, offset, neighbour.image};
}

void add_mappings(Pid pid, Tid tid, std::vector<MapsLine> lines, LiveImages& images,
                  Found::Details& details) {
  const std::string executable = read_link(tid, "exe");
  const std::string root = read_link(tid, "root");
  const MapsLine* before = nullptr;
  for (MapsLine& line : lines) {
    const bool is_executable = !executable.empty() && line.file.path == executable;
    // /proc gives paths as this process sees them; the kernel's records, as their own does.
    if (root.size() > 1 && line.file.path.starts_with(root + "/")) {
      line.file.path.erase(0, root.size());
    }
    const MapsLine* previous = std::exchange(before, &line);
    if (!line.is_code) continue;
    std::optional<Mapping> mapping;
    if (previous != nullptr && is_anonymous(line.file.path)) {
      mapping = find_remapped_text(pid, tid, *previous, line, images);
    }
    if (!mapping) {
      mapping = Mapping{line.range, line.offset};
      images.identify(*mapping, line.file, pid, tid, std::nullopt);
    }
    if (is_executable) details.application = mapping->image;
    details.mappings.push_back(std::move(*mapping));
  }
}

}  // namespace

std::optional<Record> scan_process(Pid pid, LiveImages& images) {
  // Whatever the process does from this moment on is applied over what is read below.
  const MonotonicTime time = monotonic_now();
  auto details = std::make_unique<Found::Details>();
  bool has_mappings = false;
  for (const Tid tid : threads_of(pid)) {
    std::string name = read_task_file(tid, "comm");
    if (name.ends_with('\n')) name.pop_back();
    details->threads.push_back({tid, std::move(name)});
    if (has_mappings) continue;
    // A main thread that has exited shows none, while the others run on.
    std::vector<MapsLine> lines = parse_maps(read_task_file(tid, "maps"));
    has_mappings = !lines.empty();
    if (!has_mappings) continue;
    images.saw_alive(tid);
    add_mappings(pid, tid, std::move(lines), images, *details);
  }
  if (details->threads.empty()) return std::nullopt;
  const Tid first = details->threads.front().tid;
  details->parent =
      Pid{parse_integer<int>(field_of(read_task_file(first, "status"), "PPid")).value_or(0)};
  details->cgroup = cgroup_of(first);
  return Record{time, Found{pid, std::move(details)}};
}

}  // namespace opsample
