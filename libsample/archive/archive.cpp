#include "libsample/archive/archive.h"

#include <filesystem>
#include <set>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/store/image_copies.h"
#include "libsample/store/session_reader.h"
#include "libsample/symbols/image_symbols.h"

namespace opsample {
namespace {

namespace fs = std::filesystem;

Fd create(const fs::path& path) {
  std::error_code ignored;
  fs::create_directories(path.parent_path(), ignored);
  Fd file = open_at(AT_FDCWD, path, O_WRONLY | O_CREAT | O_EXCL, 0644);
  if (!file) throw errno_error("cannot write {}", path.native());
  return file;
}

void make_empty_folder(const std::string& folder) {
  if (!list_directory(folder).empty())
    throw Error("{} is not empty; give a new folder, or empty it", folder);
  std::error_code failure;
  // It holds whatever code was sampled, so only its maker may look in until they choose otherwise.
  fs::create_directories(folder, failure);
  if (!failure) fs::permissions(folder, fs::perms::owner_all, failure);
  if (failure) throw Error("cannot create {}: {}", folder, failure.message());
}

}  // namespace

ArchiveContents::ArchiveContents(const Profile& profile, SourceFiles& sources, bool with_sources) {
  for (const CodeImage& image : profile.images) {
    if (image.symbols) add_image(image);
    if (with_sources && (image.symbols || is_script(image))) add_sources(image, sources);
  }
}

void ArchiveContents::add_image(const CodeImage& image) {
  const LocatedImage& files = image.symbols->files();
  if (!files.code) {
    if (image.row.kind != ImageKind::kKernel)
      warnings_.push_back(fmt::format("left out {}: {}", image.row.path, files.problem));
    return;
  }
  const ImageIdentity& identity = image.row.identity;
  const auto add = [&](const fs::path& name, const LocatedFile& file) {
    items_[name] = {file.path, &file.elf.file()};
  };
  const bool is_the_copy = base_name(files.code->path) == identity.content_hash;
  add(fs::path(kImagesFolder) /
          (is_the_copy || identity.build_id.empty() ? identity.content_hash : identity.build_id),
      *files.code);
  const fs::path debug = fs::path(kDebugFolder) / archive_name(identity);
  if (files.debug) add(debug, *files.debug);
  if (files.supplement)
    add(fs::path(kDebugFolder) / build_id_path(files.supplement->elf.build_id()),
        *files.supplement);
  // These stand in for .dwo files and packages, which may be many and large.
  if (files.dwarf() != nullptr && image.debug_problem.empty()) {
    items_[debug.native() + kArchivedLinesSuffix].bytes =
        encode_lines(image.symbols->known_lines());
  }
}

void ArchiveContents::add_sources(const CodeImage& image, SourceFiles& sources) {
  std::set<std::string_view> paths;
  for (const Site& site : image.sites) {
    for (const Frame& frame : site.frames) {
      if (frame.position.is_known()) paths.insert(frame.position.file);
      if (site.code != nullptr && frame.function->declared.is_known())
        paths.insert(frame.function->declared.file);
    }
  }
  for (const std::string_view path : paths) {
    const SourceFile& source = sources.open(path, image);
    if (source.text) items_[archived_source_path(path, image)] = {source.path};
  }
}

std::vector<std::string> ArchiveContents::original_paths() const {
  std::vector<std::string> paths;
  for (const auto& [name, item] : items_) {
    if (!item.original.empty()) paths.push_back(item.original);
  }
  return paths;
}

std::uint64_t ArchiveContents::write(const std::string& folder,
                                     const std::vector<std::string>& session_files,
                                     bool with_commands) const {
  make_empty_folder(folder);
  std::uint64_t size = 0;
  for (const auto& [name, item] : items_) {
    const Fd copy = create(fs::path(folder) / name);
    if (item.original.empty()) {
      write_all(copy.get(), item.bytes, folder);
    } else {
      const Fd original =
          item.file != nullptr ? item.file->duplicate() : open_regular(item.original);
      if (!original) throw errno_error("cannot read {}", item.original);
      copy_contents(original, copy, folder);
      copy_times(original, copy);
    }
    size += static_cast<std::uint64_t>(copy.status().st_size);
  }
  // The sessions come last, so that an archive that has one is whole.
  for (const std::string& file : session_files) {
    std::string name =
        session_files.size() == 1 ? kCurrentSession.data() : fs::path(file).stem().native();
    while (fs::exists(session_path(folder, name))) name += "+";
    const std::string path = session_path(folder, name);
    create(path);
    SessionReader(file).copy_to(path, with_commands);
    size += session_size(path);
  }
  return size;
}

}  // namespace opsample
