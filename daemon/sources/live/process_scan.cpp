#include "daemon/sources/live/process_scan.h"

#include <filesystem>

#include "daemon/sources/image_names.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

std::string read_link(Tid tid, std::string_view name) {
  std::error_code ignored;
  return std::filesystem::read_symlink(task_path(tid, name), ignored);
}

std::vector<ScannedProcess::Code> code_among(std::vector<MapsLine> lines, Tid tid) {
  const std::string executable = read_link(tid, "exe");
  const std::string root = read_link(tid, "root");
  std::vector<ScannedProcess::Code> code;
  const MapsLine* before = nullptr;
  for (MapsLine& line : lines) {
    const bool is_executable = !executable.empty() && line.file.path == executable;
    // /proc gives paths as this process sees them; the kernel's records, as their own does.
    if (root.size() > 1 && line.file.path.starts_with(root + "/")) {
      line.file.path.erase(0, root.size());
    }
    const MapsLine* previous = std::exchange(before, &line);
    if (!line.is_code) continue;
    code.push_back({line, is_executable});
    if (previous != nullptr && is_anonymous(line.file.path) &&
        previous->range.end == line.range.start && previous->file.inode != 0 &&
        !is_anonymous(previous->file.path)) {
      code.back().file_before = *previous;
    }
  }
  return code;
}

}  // namespace

std::optional<ScannedProcess> scan_process(Pid pid, MappedFiles& files) {
  ScannedProcess process{monotonic_now()};
  Found::Details& details = process.details;
  for (const Tid tid : threads_of(pid)) {
    std::string name = read_task_file(tid, "comm");
    if (name.ends_with('\n')) name.pop_back();
    details.threads.push_back({tid, std::move(name)});
    if (process.mapped_by != Tid{}) continue;
    // A main thread that has exited shows none, while the others run on.
    std::vector<MapsLine> lines = parse_maps(read_task_file(tid, "maps"));
    if (lines.empty()) continue;
    process.mapped_by = tid;
    process.code = code_among(std::move(lines), tid);
    files.note_root_of(tid);
  }
  if (details.threads.empty()) return std::nullopt;
  const Tid first = details.threads.front().tid;
  details.parent =
      Pid{parse_integer<int>(field_of(read_task_file(first, "status"), "PPid")).value_or(0)};
  details.cgroup = cgroup_of(first);
  return process;
}

ImagePtr find_remapped_text(const ScannedProcess::Code& code, Tid tid, MappedFiles& files) {
  constexpr std::size_t kCompared = 4096;
  const MapsLine& before = code.file_before.value();
  const Mapping neighbour{before.range, before.offset,
                          files.identify(before.file, before.range, tid, std::nullopt)};
  const ImageRow& row = neighbour.image->row;
  if (row.kind != ImageKind::kElf || !row.problem.empty()) return nullptr;
  std::string in_file(kCompared, '\0');
  read_at(files.open(neighbour, tid, nullptr), raw(before.offset + before.range.size()), in_file);
  const RuntimeAddress start = code.line.range.start;
  const bool is_same = in_file.find_first_not_of('\0') != std::string::npos &&
                       in_file == read_memory(tid, {start, start + kCompared});
  return is_same ? neighbour.image : nullptr;
}

}  // namespace opsample
