#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include <absl/container/flat_hash_map.h>

#include "libsample/profile/profile.h"
#include "libsample/store/session_reader.h"
#include "libsample/symbols/saved_names.h"

namespace opsample {

// Joins the rows that stand for one build, within a session and across sessions.
class ImageCatalog {
 public:
  ImageCatalog(std::deque<CodeImage>& images, ShownFrames frames)
      : images_(images), frames_(frames) {}

  // Ids refer to this session from here on.
  void begin_session(const SessionReader& session, const std::string& folder);
  // Of this session's scripts.
  const std::set<Language>& languages() const { return languages_; }
  const Site* site(const FrameRow& frame);
  // A stand-in, named after the process, for a kernel thread or an executable that is not known.
  const CodeImage* image_of(const Application& application);

  // What cut stacks hang under.
  const Site* truncation();

  // Gives a mark to each image that shares its path with another build.
  void mark_builds();

 private:
  struct Stored {
    CodeImage* image = nullptr;
    std::optional<SavedNames> names{};
    std::unique_ptr<CodeObject> unused_code{};  // it moves to the image with its first site
    const CodeObject* code = nullptr;
  };

  CodeImage* join(const ImageRow& row, const std::string& folder);
  void add_code_objects(const SessionReader& session, const std::vector<ImageRow>& rows,
                        const std::string& folder);
  const Site* site_in_code_object(Stored& source, FileOffset offset);
  Stored& stored(ImageId id);

  std::deque<CodeImage>& images_;
  ShownFrames frames_;
  std::set<Language> languages_;
  std::map<std::tuple<ImageKind, std::string, std::string, std::string>, std::vector<CodeImage*>>
      by_name_;
  absl::flat_hash_map<ImageId, Stored> stored_;
  absl::flat_hash_map<std::tuple<const CodeImage*, FileOffset, std::string_view>, const Site*>
      sites_;
  absl::flat_hash_map<std::pair<const CodeObject*, FileOffset>, const Site*> code_sites_;
};

}  // namespace opsample
