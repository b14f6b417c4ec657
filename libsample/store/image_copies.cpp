#include "libsample/store/image_copies.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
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

bool has_copy_of_size(const SessionDirectory& directory, off_t size) {
  for (const std::string& name : list_directory(directory.pinned_path(kImagesFolder))) {
    struct stat status {};
    if (::lstat(directory.pinned_path(copy_name(name)).c_str(), &status) == 0 &&
        status.st_size == size) {
      return true;
    }
  }
  return false;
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

std::string keep_image_copy(const SessionDirectory& directory, const ImageSource& image) {
  const Fd& source = image.file;
  const auto is_denied = [&](const Reader& reader) {
    return !image.is_public && !may_read(reader, source, image.closed_folders);
  };
  const auto& owner = directory.owner();
  if (owner && is_denied({Reader::Kind::kUser, owner->user})) {
    return content_hash_of(source);
  }
  std::string hash;
  if (has_copy_of_size(directory, source.status().st_size)) hash = content_hash_of(source);
  if (hash.empty() || !directory.open(copy_name(hash))) hash = make_copy(directory, source);

  std::vector<Reader> readers = directory.readers();
  std::erase_if(readers, is_denied);
  const ActAs acting(owner);
  if (const Fd copy = directory.open(copy_name(hash))) {
    grant(copy, readers);
    copy_times(source, copy);
  }
  return hash;
}

void prune_image_copies(const SessionDirectory& directory, std::set<std::string> needed) {
  const ActAs owner(directory.owner());
  for (const std::string& name : list_sessions(directory.pinned_path(""))) {
    try {
      const SessionReader session(directory.pinned_path(session_file_name(name)));
      for (const ImageRow& image : session.rows<ImageRow>()) {
        needed.insert(image.identity.content_hash);
      }
    } catch (const Error&) {
      return;  // it may need any of them
    }
  }
  for (const std::string& name : list_directory(directory.pinned_path(kImagesFolder))) {
    if (is_content_hash(name) && !needed.contains(name)) directory.remove(copy_name(name));
  }
}

}  // namespace opsample
