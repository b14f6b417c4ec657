#include "daemon/sources/live/mapped_files.h"

#include <sys/resource.h>

#include "daemon/images/safe_lookup.h"
#include "daemon/sources/image_names.h"
#include "daemon/sources/live/file_finder.h"
#include "daemon/sources/live/jit_location.h"
#include "libsample/base/text.h"
#include "libsample/elf/elf_file.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr auto kKeepOpen = 3s;
constexpr auto kKeepUnmapped = 10min;
constexpr std::size_t kMostUnmapped = 10'000;  // any user can map file after file
constexpr std::size_t kMostUnidentified = 10'000;

// A file may really be called "x (deleted)".
std::string own_name(const MappedFile& file, const FileStamp& stamp, Tid tid) {
  const bool is_literal =
      file.path.ends_with(kDeletedSuffix) &&
      (FileStamp::of(find_in_root_of(tid, file.path).status()) == stamp ||
       FileStamp::of(safe_walk(open_directory("/"), file.path, {}).status()) == stamp);
  return is_literal ? file.path : without_deleted_suffix(file.path);
}

ImagePtr describe_file(const MappedFile& file, const FileStamp& stamp, Fd contents, Tid tid) {
  const std::string path = own_name(file, stamp, tid);
  auto image = is_elf(contents) ? make_image(ImageKind::kElf, path)
                                : make_image(ImageKind::kUnknown, path, "not an ELF file");
  image->row.identity.build_id = unless_reading_fails([&] {
    const auto elf = ElfFile::open(std::move(contents));
    return elf ? elf->build_id() : "";
  });
  image->stamp = stamp;
  image->closed_folders = closed_folders_above(path, tid);
  image->mapped_as = {file.path, file.device, file.inode, file.generation};
  return image;
}

}  // namespace

ImagePtr MappedFiles::identify(const MappedFile& file, Range<RuntimeAddress> range, Tid tid,
                               std::optional<WallTime> mapped) {
  // A Python process's samples have no Python frames until the daemon has processed one of them and
  // told the BPF program where the interpreter is. So ask for an early reading of the rings.
  if (base_name(file.path).find("python") != std::string_view::npos) has_news_ = true;
  const KnownFile known = recall(file);
  // While a file is held open, its inode number can't be reused.
  if (known.handle && known.is_like(checked_status(*known.handle)) &&
      !has_ambiguous_inodes(*known.handle)) {
    return known.image;
  }
  FoundFile found = find_mapped_file(file, range, tid, roots_);
  if (!found.handle) return unidentified(file.path, found.problem);
  const struct stat status = checked_status(found.handle);
  if (mapped && !is_unchanged_since(status, *mapped, found.through))
    return unidentified(file.path, "its file changed before it could be opened");
  if (known.is_like(status)) return remember(file, known.image, status, std::move(found.handle));

  Fd contents = checked(reopen_regular(found.handle));
  if (!contents) return unidentified(file.path, "its file could not be read: " + open_failure());
  return remember(file, describe_file(file, FileStamp::of(status), std::move(contents), tid),
                  status, std::move(found.handle));
}

ImagePtr MappedFiles::identify_jitdump(const MappedFile& file, Range<RuntimeAddress> range,
                                       Tid tid) {
  const auto image =
      make_image(ImageKind::kUnknown, without_deleted_suffix(file.path), "not an ELF file");
  image->mapped_as = file;
  Fd handle = find_mapped_file(file, range, tid, roots_).handle;
  if (!handle) handle = find_among_open_files(file, tid);
  if (handle && is_own_jitdump(file.path, checked_status(handle), tid))
    image->jitdump = hold(std::move(handle));
  return image;
}

MappedFiles::KnownFile MappedFiles::recall(const MappedFile& file) {
  const std::lock_guard lock(mutex_);
  const auto known = files_.find(key_of(file));
  if (known == files_.end()) return {};
  known->second.used = monotonic_now();
  return known->second;
}

ImagePtr MappedFiles::remember(const MappedFile& file, ImagePtr image, const struct stat& status,
                               Fd handle) {
  Handle held = hold(std::move(handle));
  const std::lock_guard lock(mutex_);
  KnownFile& known = files_[key_of(file)];
  if (!known.is_like(status)) {
    known.image = std::move(image);
    known.changed = FileStamp::time_of(status.st_ctim);
    has_news_ = true;
  }
  known.used = monotonic_now();
  std::swap(known.handle, held);  // the old one is closed after the lock is released
  return known.image;
}

// A burst of new programs must leave descriptors for everything else. A file that gets no handle is
// found again by its path.
MappedFiles::Handle MappedFiles::hold(Fd handle) const {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  if (static_cast<rlim_t>(open_handles_.use_count()) > limit.rlim_cur / 4) return nullptr;
  const auto counted =
      std::make_shared<std::pair<Fd, std::shared_ptr<int>>>(std::move(handle), open_handles_);
  return {counted, &counted->first};
}

MappedFiles::Handle MappedFiles::handle_of(const Image& image) {
  const std::lock_guard lock(mutex_);
  const auto known = files_.find(key_of(image.mapped_as));
  return known == files_.end() ? nullptr : known->second.handle;
}

Fd MappedFiles::open(const Mapping& mapping, Tid mapped_by, const Handle& handle) {
  const Image& image = *mapping.image;
  const auto reopen_if_same = [&](const Fd& candidate) {
    const bool is_same = candidate && FileStamp::of(checked_status(candidate)) == image.stamp;
    return is_same ? checked(reopen_regular(candidate)) : Fd();
  };
  if (Fd contents = handle ? reopen_if_same(*handle) : Fd()) return contents;
  return reopen_if_same(find_mapped_file(image.mapped_as, mapping.range, mapped_by, roots_).handle);
}

ImagePtr MappedFiles::unidentified(const std::string& path, const std::string& problem) {
  const std::lock_guard lock(mutex_);
  if (unidentified_.size() > kMostUnidentified) unidentified_.clear();
  ImagePtr& image = unidentified_[{path, problem}];
  if (!image) {
    image = make_image(path.starts_with('/') ? ImageKind::kElf : ImageKind::kUnknown,
                       without_deleted_suffix(path), problem);
  }
  return image;
}

void MappedFiles::tidy() {
  const MonotonicTime now = monotonic_now();
  std::vector<Handle> to_close;
  {
    const std::lock_guard lock(mutex_);
    for (auto entry = files_.begin(); entry != files_.end();) {
      KnownFile& known = entry->second;
      const bool is_old = known.used + kKeepUnmapped < now || files_.size() > kMostUnmapped;
      const bool is_unused = is_old && known.image.use_count() == 1;
      if (known.handle && (is_unused || known.used + kKeepOpen < now))
        to_close.push_back(std::move(known.handle));
      entry = is_unused ? files_.erase(entry) : std::next(entry);
    }
  }
  to_close.clear();
  roots_.close_idle(now - kKeepOpen);
}

}  // namespace opsample
