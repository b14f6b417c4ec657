#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libsample/elf/elf_file.h"
#include "libsample/store/rows.h"
#include "libsample/symbols/side_files.h"

namespace opsample {

inline constexpr const char* kSystemDebugFolder = "/usr/lib/debug";

// Follows archive_name() for the lines of the sampled addresses.
inline constexpr const char* kArchivedLinesSuffix = ".lines";

// Where the user lets reports look for files.
struct SearchPaths {
  std::string root{};  // of the recorded machine's file system
  std::shared_ptr<FilesByName> image_files = std::make_shared<FilesByName>();
  std::vector<std::string> debug_folders{kSystemDebugFolder};
  std::vector<std::string> source_folders{};  // a build tree is often among the sources
  // Takes a build ID and the image's path; returns a debug file's path or throws. Unset: no
  // network.
  std::function<std::string(const std::string&, const std::string&)> fetch_debug_file{};
};

// Makes the files below the folder candidates for the images that have their names.
void add_image_folder(SearchPaths& paths, const std::string& folder);

struct LocatedFile {
  std::string path;
  ElfFile elf;
};

struct Attempt {
  std::string path;
  std::string outcome;
};

// The files of an image, each checked against the image's identity.
struct LocatedImage {
  std::optional<LocatedFile> code;
  std::optional<LocatedFile> debug;       // a separate file, with more than `code` has
  std::optional<LocatedFile> supplement;  // what dwz moved out of the debug information
  SideFilePlaces side_files;
  std::vector<std::string> package_names;  // what its .dwp package may be called
  std::string problem;                     // why there is no code
  bool lacks_supplement = false;
  bool saw_other_build = false;
  bool has_damaged_copy = false;
  bool has_damaged_code = false;  // `code` has the right build ID, but has lost its sections
  std::vector<Attempt> attempts;

  // The file with the DWARF; null if neither has any.
  const LocatedFile* dwarf() const;
};

LocatedImage locate_image(const ImageRow& image, const std::string& session_folder,
                          const SearchPaths& paths);

// The name of an image's debug file within an archive's `debug` folder.
std::string archive_name(const ImageIdentity& identity);
// ".build-id/ab/cdef.debug"
std::string build_id_path(const std::string& build_id);

}  // namespace opsample
