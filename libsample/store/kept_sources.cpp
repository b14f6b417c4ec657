#include "libsample/store/kept_sources.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "libsample/base/error.h"
#include "libsample/store/image_copies.h"
#include "libsample/store/session_paths.h"

namespace opsample {
namespace {

std::vector<std::string> kept_in(const SessionDirectory& directory) {
  std::vector<std::string> names = list_directory(directory.pinned_path(kImagesFolder));
  std::erase_if(names, [](const std::string& name) { return !name.ends_with(kSourceSuffix); });
  return names;
}

// Through /proc, a path can lead into another mount namespace or to a deleted file. The folders
// that guard such a file are not the ones that its name shows.
bool is_at_its_own_path(const Fd& file) {
  std::error_code failure;
  const std::filesystem::path path = std::filesystem::read_symlink(file.proc_path(), failure);
  const struct stat opened = file.status();
  struct stat named {};
  return !failure && ::lstat(path.c_str(), &named) == 0 && named.st_dev == opened.st_dev &&
         named.st_ino == opened.st_ino;
}

}  // namespace

KeptSources::KeptSources(const SessionDirectory& directory, std::uint64_t limit)
    : directory_(directory), room_(limit) {
  for (const std::string& name : kept_in(directory)) {
    const Fd file = directory.open(fmt::format("{}/{}", kImagesFolder, name));
    room_ -= std::min(room_, static_cast<std::uint64_t>(file.status().st_size));
  }
}

KeptSources::Outcome KeptSources::keep(const std::string& name, const Fd& source,
                                       const std::vector<Reader>& readers) {
  const auto may_read_it = [&](const Reader& reader) { return may_read(reader, source, {}); };
  const auto& owner = directory_.owner();
  if (!is_at_its_own_path(source) || !std::ranges::all_of(readers, may_read_it) ||
      (owner && !may_read_it({Reader::Kind::kUser, owner->user}))) {
    return Outcome::kTooPrivate;
  }
  const ActAs acting(owner);
  Fd copy = directory_.open(name);
  if (!copy) {
    const auto size = static_cast<std::uint64_t>(source.status().st_size);
    if (size > std::min(room_, kLargestKeptSource)) return Outcome::kTooLarge;
    const auto text = read_all(source, kLargestKeptSource);
    if (!text) return Outcome::kTooLarge;
    // The files of /proc and /sys misstate their size, and their modes don't say who may read them.
    if (text->size() != size) return Outcome::kTooPrivate;
    directory_.replace(name, *text);
    room_ -= size;
    copy = directory_.open(name);
    copy_times(source, copy);
  }
  grant(copy, readers);
  return Outcome::kKept;
}

void prune_kept_sources(const SessionDirectory& directory, const std::set<std::string>& builds) {
  for (const std::string& name : kept_in(directory)) {
    if (!builds.contains(name.substr(0, name.find('.'))))
      directory.remove(fmt::format("{}/{}", kImagesFolder, name));
  }
}

}  // namespace opsample
