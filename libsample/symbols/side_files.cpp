#include "libsample/symbols/side_files.h"

#include <sys/stat.h>

#include <climits>
#include <filesystem>
#include <set>

namespace opsample {
namespace {

// A program in build/bin/ may have its objects in build/obj/.
constexpr int kFoldersAboveProgram = 3;

// "c", "b/c" and "a/b/c" for "/a/b/c".
std::vector<std::filesystem::path> endings_of(const std::filesystem::path& path) {
  std::vector<std::filesystem::path> endings;
  const std::filesystem::path parts = path.lexically_normal().relative_path();
  for (auto part = parts.end(); part != parts.begin();) {
    --part;
    endings.push_back(endings.empty() ? *part : *part / endings.back());
  }
  return endings;
}

}  // namespace

std::vector<std::string> SideFilePlaces::find(const std::string& recorded) const {
  std::vector<std::string> found;
  std::set<std::pair<dev_t, ino_t>> seen;
  const auto consider = [&](const std::string& path) {
    struct stat status {};
    if (::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
        seen.emplace(status.st_dev, status.st_ino).second) {
      found.push_back(path);
    }
  };
  if (recorded.size() > PATH_MAX) return found;
  if (recorded.starts_with('/')) {
    consider(root + recorded);
    consider(recorded);
  }
  const auto endings = endings_of(recorded);
  const auto consider_below = [&](const std::filesystem::path& folder) {
    for (const auto& ending : endings) consider(folder / ending);
  };
  for (std::filesystem::path place : program_files) {
    for (int level = 0; level <= kFoldersAboveProgram && place.has_relative_path(); ++level) {
      place = place.parent_path();
      consider_below(place);
    }
  }
  for (const std::string& folder : search_folders) consider_below(folder);
  if (listed_files && !endings.empty()) {
    const auto [first, last] = listed_files->equal_range(endings.front().native());
    for (auto file = first; file != last; ++file) consider(file->second);
  }
  return found;
}

}  // namespace opsample
