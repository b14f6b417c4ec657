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
#include "libsample/store/kept_sources.h"
#include "libsample/store/session_reader.h"

namespace opsample {
namespace {

constexpr std::uint64_t kSpaceForCounts = 4 << 20;

std::string copy_name(std::string_view hash) { return fmt::format("{}/{}", kImagesFolder, hash); }

using Sizes = std::map<std::string, std::uint64_t>;  // by content hash

std::uint64_t sum_of(const Sizes& copies) {
  return std::transform_reduce(copies.begin(), copies.end(), std::uint64_t{0}, std::plus{},
                               [](const auto& copy) { return copy.second; });
}

Sizes sizes_of_copies(const SessionDirectory& directory) {
  Sizes sizes;
  for (const std::string& name : list_directory(directory.pinned_path(kImagesFolder))) {
    struct stat status {};
    if (is_content_hash(name) &&
        ::lstat(directory.pinned_path(copy_name(name)).c_str(), &status) == 0)
      sizes[name] = static_cast<std::uint64_t>(status.st_size);
  }
  return sizes;
}

// The content hashes and build IDs that the sessions have. Nothing if one can't be read, and so may
// need any of them.
std::optional<std::set<std::string>> needed_builds(const SessionDirectory& directory,
                                                   std::string_view but = {}) {
  std::set<std::string> builds;
  try {
    for (const std::string& name : list_sessions(directory.pinned_path(""))) {
      if (name == but) continue;
      for (const ImageRow& image :
           SessionReader(directory.pinned_path(session_file_name(name))).rows<ImageRow>())
        builds.insert({image.identity.content_hash, image.identity.build_id});
    }
  } catch (const Error&) {
    return std::nullopt;
  }
  return builds;
}

// The copies that a saved session needs are outside the limit. One that can't be read may need all.
void leave_out_saved(const SessionDirectory& directory, Sizes& copies) {
  const auto saved = needed_builds(directory, kCurrentSession);
  std::erase_if(copies, [&](const auto& copy) { return !saved || saved->contains(copy.first); });
}

// The bytes that are hashed must be those that are copied: the source's owner could change it
// between two readings, and the folder's owner could change the copy.
ImageIdentity copy_and_identify(const ImageSource& image, const Fd& copy,
                                const std::string& folder) {
  if (::ioctl(copy.get(), FICLONE, image.file.get()) == 0)
    return contents_of(image.is_trusted ? image.file : copy, image.likely);
  // Reserving the blocks one by one would be a quarter of the work.
  ::fallocate(copy.get(), FALLOC_FL_KEEP_SIZE, 0, image.file.status().st_size);
  const std::string what = "a copy of a file to " + folder;
  ImageIdentity contents =
      contents_of(image.file, image.likely, [&](std::uint64_t offset, std::string_view part) {
        if (offset == 0) ::lseek(copy.get(), 0, SEEK_SET);
        write_all(copy.get(), part, what);
      });
  if (::ftruncate(copy.get(), ::lseek(copy.get(), 0, SEEK_CUR)) != 0)
    throw errno_error("cannot write {}", what);
  return contents;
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

ImageIdentity ImageCopies::make_copy(const ImageSource& image) {
  const Fd& source = image.file;
  // A copy may take a quarter of what is free, so that all of them together never take it all.
  struct statvfs disk {};
  const auto size = static_cast<std::uint64_t>(source.status().st_size);
  if (::statvfs(directory_.pinned_path("").c_str(), &disk) == 0 &&
      size + kSpaceForCounts > disk.f_bavail * disk.f_frsize / 4) {
    throw Error("{} is nearly full, so a sampled file was not copied; free some space",
                directory_.path());
  }
  const std::string partial = copy_name(fmt::format("copying.{}.tmp", ::gettid()));
  directory_.remove(partial);
  try {
    const Fd copy = directory_.create(partial, O_RDWR | O_EXCL);
    ImageIdentity contents = copy_and_identify(image, copy, directory_.shown_path(kImagesFolder));
    directory_.rename(partial, copy_name(contents.content_hash));
    return contents;
  } catch (const Error&) {
    directory_.remove(partial);
    throw;
  }
}

bool ImageCopies::is_new_size(std::uint64_t size) {
  const std::lock_guard lock(mutex_);
  // Only when they have doubled: a listing for each copy would take quadratic time.
  if (sizes_.size() >= list_again_at_) {
    sizes_.clear();
    for (const auto& [hash, bytes] : sizes_of_copies(directory_)) sizes_.insert(bytes);
    list_again_at_ = 2 * sizes_.size() + 64;
  }
  return sizes_.insert(size).second;
}

ImageIdentity ImageCopies::keep(const ImageSource& image) {
  const Fd& source = image.file;
  const auto size = static_cast<std::uint64_t>(source.status().st_size);
  const auto is_denied = [&](const Reader& reader) {
    return !image.is_public && !may_read(reader, source, image.closed_folders);
  };
  const auto& owner = directory_.owner();
  const std::uint64_t largest_copy = max_size_ == 0 ? kLargestImageCopy : max_size_ / 4;
  if (size > largest_copy || (owner && is_denied({Reader::Kind::kUser, owner->user})))
    return contents_of(source, image.likely);
  // A file that can't have been copied before is read only once.
  const bool may_have_copy =
      !is_new_size(size) &&
      (!image.likely.is_known() || directory_.open(copy_name(image.likely.content_hash)));
  ImageIdentity contents = may_have_copy ? contents_of(source, image.likely) : ImageIdentity{};
  const Fd earlier = contents.is_known() ? directory_.open(copy_name(contents.content_hash)) : Fd();
  if (!earlier || checksum_of(earlier) != contents.checksum) contents = make_copy(image);

  std::vector<Reader> readers = directory_.readers();
  std::erase_if(readers, is_denied);
  const ActAs acting(owner);
  if (const Fd copy = directory_.open(copy_name(contents.content_hash))) {
    grant(copy, readers);
    copy_times(source, copy);
  }
  return contents;
}

void prune_image_copies(const SessionDirectory& directory, const std::set<std::string>& needed) {
  const ActAs owner(directory.owner());
  auto builds = needed_builds(directory);
  if (!builds) return;
  builds->insert(needed.begin(), needed.end());
  for (const auto& [hash, size] : sizes_of_copies(directory)) {
    if (!builds->contains(hash)) directory.remove(copy_name(hash));
  }
  prune_kept_sources(directory, *builds);
}

void remove_partial_copies(const SessionDirectory& directory) {
  for (const std::string& name : list_directory(directory.pinned_path(kImagesFolder))) {
    if (name.starts_with("copying.")) directory.remove(copy_name(name));
  }
}

void limit_image_copies(const SessionDirectory& directory, std::uint64_t limit,
                        const std::function<std::vector<std::string>()>& ranking) {
  const ActAs owner(directory.owner());
  Sizes copies = sizes_of_copies(directory);
  if (sum_of(copies) > limit) leave_out_saved(directory, copies);
  if (sum_of(copies) <= limit) return;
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
