#include "libsample/annotate/source_files.h"

#include <filesystem>
#include <set>

#include "libsample/annotate/script_text.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/profile/table.h"
#include "libsample/store/session_paths.h"
#include "libsample/store/source_names.h"
#include "libsample/symbols/image_symbols.h"

namespace opsample {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestSource = 64 << 20;
constexpr std::string_view kAnotherText =
    "not the text that ran: an edited one, or the host's in place of a container's";

bool is_java_file(const fs::path& recorded, const CodeImage& image) {
  return image.recording && recorded.is_relative() && recorded.extension() == ".java";
}

// Gives the file its text or its problem. Returns no descriptor if there is nothing at the path.
Fd read_source(const std::string& path, SourceFile& file) {
  Fd opened = open_regular(path);
  if (!opened) {
    if (errno != ENOENT && errno != ENOTDIR) file.problem = open_failure();
    return opened;
  }
  auto bytes = read_all(opened, kLargestSource);
  if (!bytes) {
    file.problem = "larger than 64 MiB";
  } else if (bytes->starts_with("\xff\xfe") || bytes->starts_with("\xfe\xff") ||
             bytes->substr(0, 2).find('\0') != std::string::npos) {
    file.problem = "in UTF-16, which is not what the compiler read; save it as UTF-8";
  } else {
    file = {path, SourceText(std::move(*bytes))};
  }
  return opened;
}

}  // namespace

bool is_newer_than_code(const Fd& source, const CodeImage& image) {
  if (!image.recording && (!image.symbols || !image.symbols->files().code)) return false;
  const timespec edited = source.status().st_mtim;
  if (image.recording) {
    const std::chrono::duration<double> written(static_cast<double>(edited.tv_sec) +
                                                static_cast<double>(edited.tv_nsec) / 1e9);
    return written > image.recording->started.time_since_epoch();
  }
  const timespec built = image.symbols->files().code->elf.file().status().st_mtim;
  return std::tie(edited.tv_sec, edited.tv_nsec) > std::tie(built.tv_sec, built.tv_nsec);
}

SourceText::SourceText(std::string bytes) : bytes_(std::move(bytes)) {
  starts_.push_back(bytes_.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  for (std::uint32_t i = starts_.front(); i < bytes_.size(); ++i) {
    // Compilers also end a line at a carriage return that stands alone.
    const bool ends_line = bytes_[i] == '\n' || (bytes_[i] == '\r' && bytes_[i + 1] != '\n');
    if (ends_line || i + 1 == bytes_.size()) starts_.push_back(i + 1);
  }
}

std::string_view SourceText::line(std::uint32_t number) const {
  if (number == 0 || number > line_count()) return {};
  return std::string_view(bytes_).substr(starts_[number - 1],
                                         starts_[number] - starts_[number - 1]);
}

const SourceFile& SourceFiles::open(std::string_view recorded, const CodeImage& image) {
  const auto [known, is_new] = files_.try_emplace({recorded, &image});
  SourceFile& file = known->second;
  if (!is_new) return file;
  if (image.recording && !names_a_file(recorded)) {
    file.problem = "not a file";
    return file;
  }
  find(recorded, image, file);
  SourceFile kept;
  if (!file.is_archived && !image.session_folder.empty())
    read_source(fs::path(image.session_folder) / kept_source_path(recorded, image), kept);
  if (kept.text) {
    kept.is_kept = file.text != kept.text;
    kept.was_edited = kept.is_kept && (file.text || file.problem == kAnotherText);
    kept.is_archived = true;
    if (!kept.is_kept) kept.path = file.path;
    return file = std::move(kept);
  }
  const std::string& build_id = image.row.identity.build_id;
  try {
    if (paths_.fetch && file.problem == "not found" && !build_id.empty() &&
        recorded.starts_with('/'))
      read_source(paths_.fetch(build_id, std::string(recorded)), file);
  } catch (const Error& error) {
    file.problem = fmt::format("not found; debuginfod: {}", error.what());
  }
  return file;
}

void SourceFiles::find(std::string_view recorded, const CodeImage& image, SourceFile& file) const {
  file.problem = "not found";
  const std::vector<std::string> paths = candidates(recorded, image);
  for (const std::string& path : paths) {
    const Fd opened = read_source(path, file);
    if (!opened) continue;
    if (file.text && !may_be_text_of(*file.text, recorded, image)) {
      file = {.problem = std::string(kAnotherText)};
      continue;
    }
    // A package's files have the times of its build, which say nothing of edits.
    file.is_newer_than_code =
        file.text && !is_system_header(recorded) && is_newer_than_code(opened, image);
    file.is_archived = &path == paths.data();
    const fs::path wanted(recorded);
    // A Java file has no more to its name than its package, which may be empty.
    file.is_a_guess = file.text && !file.is_archived && !is_java_file(wanted, image) &&
                      (wanted.is_relative() ? path == recorded && !wanted.has_parent_path()
                                            : fs::path(path).parent_path().filename() !=
                                                      wanted.parent_path().filename() &&
                                                  paths_.base_folders.empty());
    return;
  }
}

std::vector<std::string> SourceFiles::candidates(std::string_view recorded,
                                                 const CodeImage& image) const {
  const fs::path path(recorded);
  std::vector<std::string> found{fs::path(image.session_folder) /
                                 archived_source_path(recorded, image)};
  const auto search_for = [&](const fs::path& tail) {
    for (const std::string& folder : paths_.search_folders) found.push_back(folder / tail);
  };
  for (const std::string& base : paths_.base_folders) {
    const fs::path tail = path.lexically_relative(fs::path(base).lexically_normal());
    if (!tail.empty() && *tail.begin() != "..") search_for(tail);
  }
  search_for(path.relative_path());
  if (!paths_.root.empty()) found.push_back(paths_.root / path.relative_path());
  found.push_back(path);
  if (is_java_file(path, image)) {
    for (const char* folder : {"src/main/java", "src"}) {
      search_for(folder / path);
      found.push_back(folder / path);
    }
  }
  // A tree that was moved: ever shorter ends of the path. A relative path is short already, and
  // its last part alone could be any project's file.
  for (auto slash = recorded.find('/', 1); path.is_absolute() && slash != std::string_view::npos;
       slash = recorded.find('/', slash + 1)) {
    search_for(recorded.substr(slash + 1));
  }
  return found;
}

std::vector<std::string> SourceFiles::warnings() const {
  std::set<std::string> warnings;
  std::set<std::string_view> of_one_run;
  for (const auto& [key, file] : files_) {
    if (file.is_a_guess)
      warnings.insert(fmt::format("took {} for {}, by its name alone",
                                  fs::absolute(file.path).native(), key.first));
    const auto& recording = key.second->recording;
    if (file.is_archived && file.text && recording && recording->is_one_of_several &&
        (file.was_edited || !may_be_text_of(*file.text, key.first, *key.second))) {
      of_one_run.insert(key.first);
    } else if (file.was_edited)
      warnings.insert(
          fmt::format("{} has been edited since; this is the text that ran", key.first));
    if (!file.is_newer_than_code) continue;
    if (key.second->recording) {
      warnings.insert(
          fmt::format("warning: {} has been written since the recording began, so the "
                      "samples may be beside the wrong lines",
                      file.path));
      continue;
    }
    warnings.insert(
        fmt::format("warning: {} is newer than {}; if it was edited since the build, the samples "
                    "are beside the wrong lines. Rebuild and record again",
                    file.path, base_name(key.second->row.path)));
  }
  if (!of_one_run.empty()) {
    warnings.insert(fmt::format(
        "warning: there is more than one version of {}{}; this is the text in one of the runs, and "
        "if the others had another, their samples are beside the wrong lines",
        *of_one_run.begin(),
        of_one_run.size() == 1 ? "" : " and of " + counted(of_one_run.size() - 1, "other file")));
  }
  return {warnings.begin(), warnings.end()};
}

void SourceFiles::forgive_all_but(const Profile& profile) {
  std::set<const CodeImage*> kept;
  for (const CodeImage& image : profile.images) kept.insert(&image);
  for (auto& [key, file] : files_) {
    file.is_newer_than_code &= kept.contains(key.second);
    file.was_edited &= kept.contains(key.second);
  }
}

std::string kept_scripts_prefix(WallTime started) {
  return fmt::format(".{}", started.time_since_epoch().count());
}

std::string kept_source_path(std::string_view recorded, const CodeImage& image) {
  return kept_source_name(image.recording
                              ? ImageIdentity{kept_scripts_prefix(image.recording->started), ""}
                              : image.row.identity,
                          recorded);
}

std::string archived_source_path(std::string_view recorded, const CodeImage& image) {
  const ImageIdentity& identity = image.row.identity;
  const std::string& build = identity.build_id.empty() ? identity.content_hash : identity.build_id;
  return fs::path(kSourcesFolder) / mirrored_path(recorded.starts_with('/') ? "" : build) /
         mirrored_path(recorded);
}

std::string mirrored_path(std::string_view recorded) {
  fs::path mirrored;
  for (const fs::path& part : fs::path(recorded).lexically_normal().relative_path()) {
    mirrored /= part == ".." ? "__" : part;
  }
  return mirrored;
}

}  // namespace opsample
