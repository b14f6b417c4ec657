#pragma once

#include <map>
#include <set>

#include "libsample/annotate/source_files.h"
#include "libsample/profile/profile.h"

namespace opsample {

// Finds where a line of an old build is in today's source. With both versions of the file, it
// follows a diff. Without the old text, it assumes that a line has kept its distance from the start
// of its function, unless the anchors show that the function was edited.
class LineMatcher {
 public:
  explicit LineMatcher(SourceFiles& sources) : sources_(sources) {}

  // The functions and lines that follow are to be found in this image.
  void aim_at(const CodeImage& image);

  // Evidence for when the old text is gone: a line of the function is at `now` in the image aimed
  // at, since the same code is inlined there.
  void add_anchor(const Function& function, std::uint32_t line, std::uint32_t now);

  // `line` is in `function`; `twin` is that function in the image aimed at, or null. A line that
  // can't be found there keeps its number, in a file whose name ends in " (old)".
  SourceLine match(SourceLine line, const Function& function, const Function* twin);

  // The text of such a line, if the old source could be had.
  std::optional<std::string_view> old_text(SourceLine line) const;
  std::vector<std::string> notices() const;

 private:
  std::optional<std::uint32_t> match_by_anchors(const Function& function, std::uint32_t line,
                                                std::uint32_t expected);
  SourceLine left_behind(SourceLine line, std::string_view text);

  SourceFiles& sources_;
  const CodeImage* target_ = nullptr;
  std::multimap<std::string_view, std::string_view> target_files_;  // by base name
  std::map<std::pair<SourceLine, const Function*>, SourceLine> matches_;
  std::map<const Function*, std::map<std::uint32_t, std::set<std::uint32_t>>> anchors_;
  std::map<std::pair<const SourceFile*, const SourceFile*>, std::vector<std::uint32_t>> diffs_;
  std::set<std::string> old_paths_;
  std::map<SourceLine, std::string_view> old_texts_;
  std::set<std::string_view> matched_by_distance_;
};

}  // namespace opsample
