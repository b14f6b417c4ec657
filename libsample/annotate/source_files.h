#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/base/file.h"
#include "libsample/profile/profile.h"

namespace opsample {

struct SourcePaths {
  std::vector<std::string> search_folders{};
  std::vector<std::string> base_folders{};  // prefixes to take off before searching
  std::string root{};
  // Takes a build ID and a source's path; returns its copy's path or throws. Unset: no network.
  std::function<std::string(const std::string&, const std::string&)> fetch{};
};

// A source file's bytes, whatever their encoding, in lines as a compiler counts them.
class SourceText {
 public:
  explicit SourceText(std::string bytes);

  std::uint32_t line_count() const { return static_cast<std::uint32_t>(starts_.size() - 1); }
  // With its line end, if it has one. Lines count from 1; one past the end is empty.
  std::string_view line(std::uint32_t number) const;
  bool operator==(const SourceText& other) const { return bytes_ == other.bytes_; }
  bool has_byte_order_mark() const { return starts_.front() > 0; }

 private:
  std::string bytes_;
  std::vector<std::uint32_t> starts_;
};

struct SourceFile {
  std::string path{};  // where it was found
  std::optional<SourceText> text{};
  std::string problem{};  // why there is no text
  bool is_newer_than_code = false;
  bool is_archived = false;  // the text is known to be the one that ran
  bool is_kept = false;      // in the session folder; the original is gone, or has been edited
  bool was_edited = false;
  bool is_a_guess = false;  // only its base name says that it is the file
};

// Finds and reads each source file once.
class SourceFiles {
 public:
  explicit SourceFiles(SourcePaths paths) : paths_(std::move(paths)) {}

  // `recorded` is the path in the image's debug information.
  const SourceFile& open(std::string_view recorded, const CodeImage& image);
  // Warnings about the files that were opened and have been edited since the build.
  std::vector<std::string> warnings() const;
  // Drops those about the files that were opened for another profile's images.
  void forgive_all_but(const Profile& profile);

 private:
  void find(std::string_view recorded, const CodeImage& image, SourceFile& file) const;
  // The first is the place in an archive.
  std::vector<std::string> candidates(std::string_view recorded, const CodeImage& image) const;

  SourcePaths paths_;
  std::map<std::pair<std::string_view, const CodeImage*>, SourceFile> files_;
};

// For a script: whether it has been written since the recording began.
bool is_newer_than_code(const Fd& source, const CodeImage& image);

// The place of its kept text, below the session folder.
std::string kept_source_path(std::string_view recorded, const CodeImage& image);
// A script has no build to be kept under, and may change from one recording to the next. This is
// how the names of one recording's scripts begin. They have an empty build, as their images do.
std::string kept_scripts_prefix(WallTime started);
// Its place in an archive. A relative path means something else for each image.
std::string archived_source_path(std::string_view recorded, const CodeImage& image);
// The path as it lies below a folder that mirrors the file system; it can't climb out of it.
std::string mirrored_path(std::string_view recorded);

}  // namespace opsample
