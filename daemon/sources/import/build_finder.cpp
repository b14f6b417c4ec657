#include "daemon/sources/import/build_finder.h"

#include <algorithm>
#include <filesystem>

#include "daemon/sources/image_names.h"
#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/elf/elf_file.h"
#include "libsample/elf/image_identity.h"

namespace opsample {
namespace {

// A separate debug file has its program's build ID, and often its name, but none of its code.
bool is_program_with(const Fd& file, const std::string& build_id) {
  const auto elf = ElfFile::open(file.duplicate());
  return elf && same_build_id(build_id, elf->build_id()) &&
         std::ranges::none_of(elf->sections(), [](const Section& section) {
           return section.name == ".text" && section.header.sh_type == SHT_NOBITS;
         });
}

}  // namespace

std::string in_perf_cache(const std::string& build_id, std::string_view what) {
  if (build_id.size() < 3) return {};
  const std::string cache =
      environment("PERF_BUILDID_DIR").value_or(environment("HOME").value_or("") + "/.debug");
  return fmt::format("{}/.build-id/{}/{}/{}", cache, build_id.substr(0, 2), build_id.substr(2),
                     what);
}

BuildFinder::BuildFinder(const std::vector<std::string>& folders) {
  using Walk = std::filesystem::recursive_directory_iterator;
  for (const std::string& folder : folders) {
    std::error_code failure;
    Walk walk(folder, std::filesystem::directory_options::skip_permission_denied, failure);
    for (; !failure && walk != Walk(); walk.increment(failure))
      paths_by_name_.emplace(walk->path().filename(), walk->path());
  }
}

std::optional<BuildFinder::File> BuildFinder::find(const std::string& path,
                                                   const std::string& build_id) const {
  std::vector<std::string> candidates{path, in_perf_cache(build_id, "elf")};
  const auto [first, last] = paths_by_name_.equal_range(base_name(without_deleted_suffix(path)));
  for (auto named = first; named != last; ++named) candidates.push_back(named->second);
  for (std::string& candidate : candidates) {
    if (Fd contents = open_regular(candidate); contents && is_program_with(contents, build_id))
      return File{std::move(candidate), std::move(contents)};
  }
  return std::nullopt;
}

}  // namespace opsample
