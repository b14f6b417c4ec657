#pragma once

#include <deque>
#include <map>
#include <optional>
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
  explicit ImageCatalog(std::deque<CodeImage>& images) : images_(images) {}

  // Ids refer to this session from here on.
  void begin_session(const SessionReader& session, const std::string& folder);
  const Site* site(const FrameRow& frame);
  // A stand-in, named after the process, for a kernel thread or an executable that is not known.
  const CodeImage* application_of(const ProcessRow& process);

  // What cut stacks hang under.
  const Site* truncation();

  // Gives a mark to each image that shares its path with another build.
  void mark_builds();

 private:
  struct Stored {
    CodeImage* image = nullptr;
    std::optional<SavedNames> names{};
  };

  CodeImage* join(const ImageRow& row, const std::string& folder);
  Stored& stored(ImageId id);

  std::deque<CodeImage>& images_;
  std::map<std::tuple<ImageKind, std::string, std::string, std::string>, std::vector<CodeImage*>>
      by_name_;
  absl::flat_hash_map<ImageId, Stored> stored_;
  absl::flat_hash_map<std::tuple<const CodeImage*, FileOffset, std::string_view>, const Site*>
      sites_;
};

}  // namespace opsample
