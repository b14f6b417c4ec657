#include "libsample/symbols/image_locator.h"

#include <algorithm>
#include <filesystem>

#include "libsample/base/byte_reader.h"
#include "libsample/base/text.h"
#include "libsample/store/session_paths.h"

namespace opsample {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<std::string>;
using Check = std::function<bool(const ElfFile&)>;

bool has_dwarf(const ElfFile& elf) {
  return elf.section(".debug_info") || elf.section(".zdebug_info");
}

std::vector<std::pair<ElfAddress, std::string>> loaded_code(const ElfFile& elf) {
  std::vector<std::pair<ElfAddress, std::string>> code;
  for (const Segment& segment : elf.segments()) {
    if (segment.executable)
      code.emplace_back(segment.address, elf.read_loaded(segment.address, segment.in_file.size()));
  }
  return code;
}

// How an unstripped file is recognised when there is no build ID.
bool have_same_code(const ElfFile& one, const ElfFile& other) {
  if (one.is_damaged()) return loaded_code(one) == loaded_code(other);
  const auto code_of = [](const ElfFile& elf) {
    std::vector<std::pair<ElfAddress, std::string_view>> code;
    for (const Section& section : elf.sections()) {
      if (section.is_code()) code.emplace_back(section.range().start, section.bytes());
    }
    return code;
  };
  const auto code = code_of(one);
  return !code.empty() && code == code_of(other);
}

class Search {
 public:
  Search(const ImageRow& image, const std::string& session_folder, const SearchPaths& paths)
      : image_(image), session_folder_(session_folder), paths_(paths) {}

  LocatedImage run() && {
    find_code();
    found_.has_damaged_code =
        image_.kind == ImageKind::kElf && found_.code && found_.code->elf.is_damaged();
    found_.side_files = {paths_.root, original_paths(), debug_folders(), paths_.image_files};
    std::ranges::copy(paths_.source_folders, std::back_inserter(found_.side_files.search_folders));
    found_.package_names = {std::string(base_name(image_.path)) + ".dwp"};
    if (found_.code && !has_dwarf(found_.code->elf)) find_debug(found_.code->elf);
    if (found_.debug) add_places_beside(found_.debug->path);
    if (const LocatedFile* dwarf = found_.dwarf()) find_supplement(*dwarf);
    return std::move(found_);
  }

 private:
  std::optional<LocatedFile> first_of(const Paths& candidates, const Check& is_right,
                                      std::string_view use) {
    for (const std::string& path : candidates) {
      Fd file = open_regular(path);
      const auto note = [&](std::string outcome) {
        found_.attempts.push_back({path, std::move(outcome)});
      };
      std::string failure;
      const auto passes = [&](const ElfFile& elf) {
        try {
          return is_right(elf);
        } catch (const Error& error) {
          failure = error.what();
          return false;
        }
      };
      if (!file) {
        was_denied_ |= errno == EACCES;
        note(errno == ENOENT ? "not there" : open_failure());
      } else if (auto elf = ElfFile::open(std::move(file)); !elf) {
        note("not an ELF file");
      } else if (!passes(*elf)) {
        found_.saw_other_build |= failure.empty();
        note(failure.empty() ? "another build" : failure);
      } else if (use != "code" && !has_dwarf(*elf) && !adds_symbols(*elf)) {
        note(elf->is_damaged() ? "the right build, but it is cut short or damaged"
                               : "the right build, but it has no debug information");
      } else {
        note(fmt::format("used for its {}", use));
        return LocatedFile{path, std::move(*elf)};
      }
    }
    return std::nullopt;
  }

  bool adds_symbols(const ElfFile& elf) const {
    return !found_.debug && found_.code && !found_.code->elf.section(".symtab") &&
           elf.section(".symtab");
  }

  // Where the file was, and where the user says that it may be now.
  Paths original_paths() const {
    Paths candidates;
    if (!image_.path.starts_with('/')) return candidates;
    if (!paths_.root.empty()) candidates.push_back(paths_.root + image_.path);
    const auto [first, last] = paths_.image_files->equal_range(base_name(image_.path));
    for (auto file = first; file != last; ++file) candidates.push_back(file->second);
    if (image_.problem != kNotAnswering) candidates.push_back(image_.path);
    return candidates;
  }

  Paths debug_folders() const {
    Paths folders;
    const fs::path archived = fs::path(session_folder_) / kDebugFolder;
    if (open_directory(archived)) folders.push_back(archived);
    for (const std::string& folder : paths_.debug_folders) {
      if (!paths_.root.empty() && folder.starts_with('/')) folders.push_back(paths_.root + folder);
      folders.push_back(folder);
    }
    return folders;
  }

  Paths by_build_id(const std::string& id) const {
    Paths candidates;
    if (id.size() < 3) return candidates;
    for (const std::string& folder : debug_folders())
      candidates.push_back(fs::path(folder) / build_id_path(id));
    return candidates;
  }

  // Where distributions' debug packages put a vmlinux. The session's build ID picks among them.
  Paths installed_kernels() const {
    Paths candidates = by_build_id(image_.identity.build_id);
    for (const fs::path folder : debug_folders()) {
      for (const std::string& name : list_directory(folder / "boot")) {
        if (name.starts_with("vmlinux")) candidates.push_back(folder / "boot" / name);
      }
      for (const fs::path& modules : {folder / "lib/modules", folder / "usr/lib/modules"}) {
        for (const std::string& release : list_directory(modules))
          candidates.push_back(modules / release / "vmlinux");
      }
    }
    return candidates;
  }

  void find_code() {
    const ImageIdentity& identity = image_.identity;
    if (!identity.is_known()) {
      found_.problem = image_.problem.empty()
                           ? "its file has not been copied yet; run `opctl --dump`"
                           : image_.problem;
      return;
    }
    if (is_content_hash(identity.content_hash)) {
      // A checksum, since hashing the copy again would be most of a short report's time.
      const auto is_intact = [&](const ElfFile& elf) {
        if (identity.checksum ? checksum_of(elf.file()) == identity.checksum
                              : content_hash_of(elf.file()) == identity.content_hash) {
          return true;
        }
        found_.has_damaged_copy = true;
        throw Error("the copy is damaged");
      };
      found_.code = first_of({fs::path(session_folder_) / kImagesFolder / identity.content_hash},
                             is_intact, "code");
    }
    Paths others = original_paths();
    // An archive keeps a file that the session had no copy of under its build ID.
    const fs::path archived = fs::path(session_folder_) / kImagesFolder / identity.build_id;
    if (open_regular(archived)) others.insert(others.begin(), archived);
    if (image_.kind == ImageKind::kKernel)
      std::ranges::copy(installed_kernels(), std::back_inserter(others));
    if (!found_.code) {
      found_.code = first_of(
          others, [&](const ElfFile& elf) { return identity.matches(elf.file()); }, "code");
    }
    if (found_.code) return;
    if (was_denied_) {
      found_.problem = "no permission to read its file; use sudo";
    } else if (image_.problem == kNotAnswering) {
      found_.problem = image_.problem + "; give the folder of the build that ran with --image-path";
    } else {
      found_.problem = fmt::format(
          "its file {} and the session has no {}copy; give the folder of the build that ran with "
          "--image-path",
          found_.saw_other_build ? "has changed since it was sampled," : "is gone,",
          found_.has_damaged_copy ? "intact " : "");
    }
  }

  void find_debug(const ElfFile& code) {
    const std::string id = code.build_id();
    const auto has_same_id = [&](const ElfFile& elf) {
      return !id.empty() && elf.build_id() == id;
    };
    const auto consider = [&](const Paths& candidates, const Check& is_right) {
      if (found_.debug && has_dwarf(found_.debug->elf)) return;
      if (auto file = first_of(candidates, is_right, "debug information"))
        found_.debug = std::move(file);
    };
    // Without a build ID, an archive names a debug file after the copy that it belongs to.
    const fs::path archived =
        fs::path(session_folder_) / kDebugFolder / archive_name(image_.identity);
    if (id.empty() && open_regular(archived))
      consider({archived}, [&](const ElfFile& elf) { return elf.build_id() == id; });
    consider(by_build_id(id), has_same_id);
    if (const auto link = code.section(".gnu_debuglink"); link && link->bytes().size() > 4) {
      const std::string_view bytes = link->bytes();
      const std::uint64_t checksum =
          ByteReader(bytes.substr(bytes.size() - 4), code.byte_order()).number(4);
      consider(linked_paths(base_name(ByteReader(bytes).c_string())), [&](const ElfFile& elf) {
        return !id.empty() && !elf.build_id().empty() ? has_same_id(elf)
                                                      : checksum_of(elf.file()) == checksum;
      });
    }
    consider(original_paths(), [&](const ElfFile& elf) {
      return id.empty() ? have_same_code(code, elf) : has_same_id(elf);
    });
    if (!found_.debug || !has_dwarf(found_.debug->elf)) consider(fetched(id), has_same_id);
  }

  void add_places_beside(const std::string& debug_file) {
    found_.side_files.program_files.push_back(debug_file);
    if (base_name(debug_file) != base_name(image_.path))
      found_.package_names.push_back(debug_file + ".dwp");
  }

  // After the usual places come the others that have a file of that name.
  Paths with_side_files(Paths candidates, const std::string& name) const {
    for (std::string& path : found_.side_files.find(name)) {
      if (std::ranges::count(candidates, path) == 0) candidates.push_back(std::move(path));
    }
    return candidates;
  }

  Paths linked_paths(std::string_view name) const {
    Paths candidates;
    for (const fs::path original : original_paths()) {
      candidates.push_back(original.parent_path() / name);
      candidates.push_back(original.parent_path() / ".debug" / name);
    }
    for (const fs::path folder : debug_folders()) {
      candidates.push_back(folder / fs::path(image_.path).parent_path().relative_path() / name);
      candidates.push_back(folder / name);
    }
    return with_side_files(std::move(candidates), std::string(name));
  }

  void find_supplement(const LocatedFile& dwarf) {
    const auto link = dwarf.elf.section(".gnu_debugaltlink");
    if (!link) return;
    ByteReader reader(link->bytes());
    const fs::path name(reader.c_string());
    const std::string id = hex_string(reader.rest());
    Paths candidates = by_build_id(id);
    if (name.is_absolute() && !paths_.root.empty())
      candidates.push_back(paths_.root + name.native());
    std::error_code ignored;
    candidates.push_back(fs::weakly_canonical(dwarf.path, ignored).parent_path() / name);
    if (name.is_relative()) {
      for (const fs::path original : original_paths())
        candidates.push_back(original.parent_path() / name);
    }
    const auto is_right = [&](const ElfFile& elf) { return elf.build_id() == id; };
    found_.supplement = first_of(with_side_files(candidates, name), is_right, kSharedPart);
    if (!found_.supplement) found_.supplement = first_of(fetched(id), is_right, kSharedPart);
    found_.lacks_supplement = !found_.supplement;
  }

  Paths fetched(const std::string& id) {
    if (!paths_.fetch_debug_file || id.empty()) return {};
    try {
      return {paths_.fetch_debug_file(id, image_.path)};
    } catch (const Error& error) {
      found_.attempts.push_back({"debuginfod", error.what()});
      return {};
    }
  }

  static constexpr std::string_view kSharedPart = "shared debug information";

  const ImageRow& image_;
  const std::string& session_folder_;
  const SearchPaths& paths_;
  LocatedImage found_;
  bool was_denied_ = false;
};

}  // namespace

void add_image_folder(SearchPaths& paths, const std::string& folder) {
  std::error_code failure;
  for (fs::recursive_directory_iterator
           entry(folder, fs::directory_options::skip_permission_denied, failure),
       end;
       !failure && entry != end; entry.increment(failure)) {
    paths.image_files->emplace(base_name(entry->path().native()), entry->path());
  }
}

const LocatedFile* LocatedImage::dwarf() const {
  if (debug && has_dwarf(debug->elf)) return &*debug;
  return code && has_dwarf(code->elf) ? &*code : nullptr;
}

LocatedImage locate_image(const ImageRow& image, const std::string& session_folder,
                          const SearchPaths& paths) {
  return Search(image, session_folder, paths).run();
}

std::string archive_name(const ImageIdentity& identity) {
  if (identity.build_id.size() > 2) return build_id_path(identity.build_id);
  return identity.content_hash + ".debug";
}

std::string build_id_path(const std::string& build_id) {
  return fmt::format(".build-id/{}/{}.debug", build_id.substr(0, 2), build_id.substr(2));
}

}  // namespace opsample
