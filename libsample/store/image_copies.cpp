#include "libsample/store/image_copies.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "libsample/base/error.h"
#include "libsample/store/session_reader.h"

namespace opsample {
namespace {

constexpr std::uint64_t kSpaceForCounts = 4 << 20;

std::string copy_name(std::string_view hash) { return fmt::format("{}/{}", kImagesFolder, hash); }

std::string make_copy(const SessionDirectory& directory, const Fd& source) {
  // A copy may take a quarter of what is free, so that all of them together never take it all.
  struct statvfs disk {};
  const auto size = static_cast<std::uint64_t>(source.status().st_size);
  if (::statvfs(directory.pinned_path("").c_str(), &disk) == 0 &&
      size + kSpaceForCounts > disk.f_bavail * disk.f_frsize / 4) {
    throw Error("{} is nearly full, so a sampled file was not copied; free some space",
                directory.path());
  }
  const std::string partial = copy_name("copying.tmp");
  directory.remove(partial);
  try {
    const Fd copy = directory.create(partial, O_RDWR | O_EXCL);
    copy_contents(source, copy, directory.shown_path(kImagesFolder));
    // The copy is what gets hashed: the source's owner could change it between two readings.
    std::string hash = content_hash_of(copy);
    directory.rename(partial, copy_name(hash));
    return hash;
  } catch (const Error&) {
    directory.remove(partial);
    throw;
  }
}

std::map<std::string, std::uint64_t> sizes_of_copies(const SessionDirectory& directory) {
  std::map<std::string, std::uint64_t> sizes;
  for (const std::string& name : list_directory(directory.pinned_path(kImagesFolder))) {
    struct stat status {};
    if (is_content_hash(name) &&
        ::lstat(directory.pinned_path(copy_name(name)).c_str(), &status) == 0)
      sizes[name] = static_cast<std::uint64_t>(status.st_size);
  }
  return sizes;
}

// Takes out those that a session needs. False if one can't be read, and may need any of them.
bool spare_needed(const SessionDirectory& directory, std::map<std::string, std::uint64_t>& copies,
                  std::string_view but = {}) {
  try {
    for (const std::string& name : list_sessions(directory.pinned_path(""))) {
      if (name == but) continue;
      for (const ImageRow& image :
           SessionReader(directory.pinned_path(session_file_name(name))).rows<ImageRow>())
        copies.erase(image.identity.content_hash);
    }
  } catch (const Error&) {
    return false;
  }
  return true;
}

}  // namespace

void copy_contents(const Fd& source, const Fd& target, std::string_view what) {
  if (::ioctl(target.get(), FICLONE, source.get()) == 0) return;
  const off_t size = source.status().st_size;
  for (off_t offset = 0; offset < size;) {
    const ssize_t sent =
        ::sendfile(target.get(), source.get(), &offset, static_cast<std::size_t>(size - offset));
    if (sent < 0) throw errno_error("cannot copy a file to {}", what);
    if (sent == 0) return;
  }
}

void copy_times(const Fd& source, const Fd& target) {
  const struct stat status = source.status();
  const std::array times{status.st_atim, status.st_mtim};
  ::futimens(target.get(), times.data());
}

bool ImageCopies::is_new_size(std::uint64_t size) {
  // Only when they have doubled: a listing for each copy would take quadratic time.
  if (sizes_.size() >= list_again_at_) {
    sizes_.clear();
    for (const auto& [hash, bytes] : sizes_of_copies(directory_)) sizes_.insert(bytes);
    list_again_at_ = 2 * sizes_.size() + 64;
  }
  return sizes_.insert(size).second;
}

std::string ImageCopies::keep(const ImageSource& image) {
  const Fd& source = image.file;
  const auto size = static_cast<std::uint64_t>(source.status().st_size);
  const auto is_denied = [&](const Reader& reader) {
    return !image.is_public && !may_read(reader, source, image.closed_folders);
  };
  const auto& owner = directory_.owner();
  if (size > image.largest_copy || (owner && is_denied({Reader::Kind::kUser, owner->user})))
    return content_hash_of(source);
  // A file that can't have been copied before is read only once.
  std::string hash = is_new_size(size) ? "" : content_hash_of(source);
  if (hash.empty() || !directory_.open(copy_name(hash))) hash = make_copy(directory_, source);

  std::vector<Reader> readers = directory_.readers();
  std::erase_if(readers, is_denied);
  const ActAs acting(owner);
  if (const Fd copy = directory_.open(copy_name(hash))) {
    grant(copy, readers);
    copy_times(source, copy);
  }
  return hash;
}

void prune_image_copies(const SessionDirectory& directory, const std::set<std::string>& needed) {
  const ActAs owner(directory.owner());
  auto copies = sizes_of_copies(directory);
  if (!spare_needed(directory, copies)) return;
  for (const auto& [hash, size] : copies) {
    if (!needed.contains(hash)) directory.remove(copy_name(hash));
  }
}

void limit_image_copies(const SessionDirectory& directory, std::uint64_t limit,
                        const std::function<std::vector<std::string>()>& ranking) {
  const ActAs owner(directory.owner());
  auto copies = sizes_of_copies(directory);
  const auto fit = [&] {
    return std::transform_reduce(copies.begin(), copies.end(), std::uint64_t{0}, std::plus{},
                                 [](const auto& copy) { return copy.second; }) <= limit;
  };
  if (fit() || !spare_needed(directory, copies, kCurrentSession) || fit()) return;
  // A tenth is left free, so that this is not done again for each new copy.
  std::uint64_t room = limit - limit / 10;
  for (const std::string& hash : ranking()) {
    const auto copy = copies.find(hash);
    if (copy == copies.end() || copy->second > room) continue;
    room -= copy->second;
    copies.erase(copy);
  }
  for (const auto& [hash, size] : copies) directory.remove(copy_name(hash));
}

}  // namespace opsample
