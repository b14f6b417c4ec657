#include "daemon/sources/live/live_images.h"

#include "daemon/images/safe_lookup.h"
#include "daemon/sources/live/file_finder.h"
#include "daemon/sources/live/jit_place.h"
#include "daemon/sources/live/proc_files.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr auto kKeepOpen = 3s;
constexpr auto kKeepUnmapped = 10min;
constexpr std::size_t kMostUnmapped = 10'000;  // any user can map file after file
constexpr std::size_t kMostUnidentified = 10'000;
constexpr std::uint64_t kLargestVdso = 1 << 20;

// A file may really be called "x (deleted)".
std::string own_name(const MappedFile& file, const FileStamp& stamp, Tid tid) {
  const bool is_literal =
      file.path.ends_with(kDeletedSuffix) &&
      (FileStamp::of(find_in_root_of(tid, file.path).status()) == stamp ||
       FileStamp::of(safe_walk(open_directory("/"), file.path, {}).status()) == stamp);
  return is_literal ? file.path : without_deleted_suffix(file.path);
}

}  // namespace

void LiveImages::identify(Mapping& mapping, const MappedFile& file, Pid pid, Tid tid,
                          std::optional<WallTime> mapped) {
  if (is_anonymous(file.path)) {
    mapping.image = anonymous(pid, tid, "");
  } else if (file.path == kVdsoPath) {
    mapping.image = vdsos_.native(mapping.range.start);
    if (!mapping.image) {
      const bool is_plausible = mapping.range.size() <= kLargestVdso;
      mapping.image = vdsos_.with_contents(is_plausible ? read_memory(tid, mapping.range) : "");
    }
  } else if (!file.path.starts_with('/')) {
    mapping.image = unidentified(file.path, "code that the kernel provides, with no file");
  } else {
    mapping.image = file_image(file, mapping.range, tid, mapped);
    // Some compilers write their code through a second mapping of a memfd.
    if (mapping.image->row.kind == ImageKind::kUnknown && file.path.starts_with("/memfd:")) {
      mapping.image = anonymous(pid, tid, file.path);
    }
  }
  if (mapping.image->row.kind == ImageKind::kAnonymous) {
    mapping.offset = FileOffset{raw(mapping.range.start)};
  }
}

std::shared_ptr<Image> LiveImages::file_image(const MappedFile& file, Range<RuntimeAddress> range,
                                              Tid tid, std::optional<WallTime> mapped) {
  KnownFile& known = files_[{file.device, file.inode, file.path}];
  known.used = monotonic_now();
  // While a file is held open, no other can have its number.
  if (known.handle) {
    const struct stat status = known.handle.status();
    if (FileStamp::time_of(status.st_ctim) == known.changed &&
        FileStamp::of(status) == known.image->stamp && !has_ambiguous_inodes(known.handle)) {
      return known.image;
    }
  }
  FoundFile found = find_mapped_file(file, range, tid, roots_);
  if (!found.handle) return unidentified(file.path, found.problem);
  if (mapped && !is_unchanged_since(found.handle.status(), *mapped, found.witness)) {
    return unidentified(file.path, "its file changed before it could be opened");
  }
  return adopt(known, file, std::move(found.handle), tid);
}

std::shared_ptr<Image> LiveImages::adopt(KnownFile& known, const MappedFile& file, Fd handle,
                                         Tid tid) {
  const struct stat status = handle.status();
  const FileStamp stamp = FileStamp::of(status);
  const WallTime changed = FileStamp::time_of(status.st_ctim);
  if (!known.image || known.image->stamp != stamp || known.changed != changed) {
    const Fd contents = reopen_regular(handle);
    if (!contents) return unidentified(file.path, "its file could not be read: " + open_failure());
    const std::string path = own_name(file, stamp, tid);
    known.image = is_elf(contents) ? make_image(ImageKind::kElf, path)
                                   : make_image(ImageKind::kUnknown, path, "not an ELF file");
    known.image->row.identity.build_id = build_id_of(contents);
    known.image->stamp = stamp;
    known.image->closed_folders = closed_folders_above(path, tid);
    known.image->mapped_as = {file.path, file.device, file.inode, file.generation};
    known.changed = changed;
    has_news_ = true;
  }
  known.handle = std::move(handle);
  return known.image;
}

Fd LiveImages::open(const Mapping& mapping, Tid mapped_by) {
  const Image& image = *mapping.image;
  if (image.row.kind == ImageKind::kVdso) return vdsos_.open(image);
  if (image.row.kind != ImageKind::kElf || !image.row.problem.empty()) return {};
  const auto reopen_if_same = [&](const Fd& handle) {
    return handle && FileStamp::of(handle.status()) == image.stamp ? reopen_regular(handle) : Fd();
  };
  const MappedFile& file = image.mapped_as;
  if (const auto known = files_.find({file.device, file.inode, file.path}); known != files_.end()) {
    if (Fd contents = reopen_if_same(known->second.handle)) return contents;
  }
  return reopen_if_same(find_mapped_file(file, mapping.range, mapped_by, roots_).handle);
}

std::shared_ptr<Image> LiveImages::unidentified(const std::string& path,
                                                const std::string& problem) {
  std::shared_ptr<Image>& image = unidentified_[{path, problem}];
  if (!image) {
    image = make_image(path.starts_with('/') ? ImageKind::kElf : ImageKind::kUnknown,
                       without_deleted_suffix(path), problem);
  }
  return image;
}

std::shared_ptr<Image> LiveImages::anonymous(Pid pid, Tid tid, const std::string& path) {
  std::weak_ptr<Image>& known = anonymous_[{pid, path}];
  std::shared_ptr<Image> image = known.lock();
  if (image) return image;
  known = image = make_anonymous_image(pid, path);
  image->jit_map = find_jit_map_place(pid, tid);
  return image;
}

void LiveImages::saw_new_program(Pid pid) {
  anonymous_.erase(anonymous_.lower_bound({pid, ""}),
                   anonymous_.lower_bound({Pid{raw(pid) + 1}, ""}));
}

void LiveImages::tidy() {
  const MonotonicTime now = monotonic_now();
  roots_.close_idle(now - kKeepOpen);
  for (auto entry = files_.begin(); entry != files_.end();) {
    KnownFile& known = entry->second;
    if (known.used + kKeepOpen < now) known.handle = Fd();
    const bool is_old = known.used + kKeepUnmapped < now || files_.size() > kMostUnmapped;
    const bool is_unused = !known.image || (known.image.use_count() == 1 && is_old);
    entry = is_unused ? files_.erase(entry) : std::next(entry);
  }
  std::erase_if(anonymous_, [](const auto& entry) { return entry.second.expired(); });
  if (unidentified_.size() > kMostUnidentified) unidentified_.clear();
}

}  // namespace opsample
