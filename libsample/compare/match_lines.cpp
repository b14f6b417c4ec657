#include "libsample/compare/match_lines.h"

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/compare/text_diff.h"

namespace opsample {

void LineMatcher::aim_at(const CodeImage& image) {
  target_ = &image;
  matches_.clear();
  target_files_.clear();
  std::set<std::string_view> files;
  for (const Site& site : image.sites) {
    for (const Frame& frame : site.frames) files.insert(frame.position.file);
  }
  for (const std::string_view file : files) target_files_.emplace(base_name(file), file);
}

SourceLine LineMatcher::match(SourceLine line, const Function& function, const Function* twin) {
  if (!line.is_known()) return line;
  const auto [known, is_new] = matches_.try_emplace({line, &function});
  SourceLine& result = known->second;
  if (!is_new) return result;

  std::string_view file = line.file;
  std::optional<std::uint32_t> expected;
  if (twin != nullptr && twin->declared.is_known() && function.declared.file == line.file) {
    file = twin->declared.file;
    expected = static_cast<std::uint32_t>(std::max<std::int64_t>(
        std::int64_t{line.line} + twin->declared.line - function.declared.line, 1));
  } else if (target_files_.count(base_name(file)) == 1) {
    file = target_files_.find(base_name(file))->second;
  }
  const SourceFile& before = sources_.open(line.file, *function.image);
  const SourceFile& after = sources_.open(file, *target_);
  const bool has_old_text = before.text && !before.is_newer_than_code;
  if (has_old_text && after.text) {
    const auto [diff, is_first] = diffs_.try_emplace({&before, &after});
    if (is_first) diff->second = follow_lines(*before.text, *after.text);
    // A line that is past the end of an unchanged file still matches itself.
    const std::uint32_t now = line.line < diff->second.size() ? diff->second[line.line]
                              : before.text == after.text     ? line.line
                                                              : 0;
    return result = now != 0 ? SourceLine{file, now}
                             : left_behind(line, trim(before.text->line(line.line)));
  }
  if (expected) expected = match_by_anchors(function, line.line, *expected);
  if (!expected) return result = left_behind(line, "");
  if (after.text) matched_by_distance_.insert(file);
  return result = {file, *expected};
}

void LineMatcher::add_anchor(const Function& function, std::uint32_t line, std::uint32_t now) {
  anchors_[&function][line].insert(now);
}

// A line with one anchor goes there. Any other keeps its distance from the function's start, unless
// some anchor has not: the function was then edited, and the line gets no match.
std::optional<std::uint32_t> LineMatcher::match_by_anchors(const Function& function,
                                                           std::uint32_t line,
                                                           std::uint32_t expected) {
  const auto& anchors = anchors_[&function];
  if (const auto own = anchors.find(line); own != anchors.end() && own->second.size() == 1)
    return *own->second.begin();
  const bool is_edited = std::ranges::any_of(anchors, [&](const auto& anchor) {
    return !anchor.second.contains(anchor.first + expected - line);
  });
  return is_edited ? std::nullopt : std::optional(expected);
}

SourceLine LineMatcher::left_behind(SourceLine line, std::string_view text) {
  line.file = *old_paths_.insert(std::string(line.file) + " (old)").first;
  old_texts_[line] = text;
  return line;
}

std::optional<std::string_view> LineMatcher::old_text(SourceLine line) const {
  const auto found = old_texts_.find(line);
  return found == old_texts_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> LineMatcher::notices() const {
  if (matched_by_distance_.empty()) return {};
  const std::size_t others = matched_by_distance_.size() - 1;
  return {fmt::format(
      "the old text of {}{} is gone, so lines are matched by their distance from the start of "
      "their function, which an edit within it upsets; `oparchive --keep-sources` keeps a "
      "session's sources before they are edited",
      *matched_by_distance_.begin(), others == 0 ? "" : " and " + counted(others, "other file"))};
}

}  // namespace opsample
