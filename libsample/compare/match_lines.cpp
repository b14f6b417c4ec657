#include "libsample/compare/match_lines.h"

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

constexpr std::int64_t kFarthestMove = 500;  // lines, beside the move of the whole function

// The numbers of the lines with this text, the nearest to `near` first.
std::vector<std::uint32_t> find_text(const SourceText& source, std::string_view text,
                                     std::int64_t near) {
  std::vector<std::uint32_t> found;
  const std::int64_t last = std::min<std::int64_t>(near + kFarthestMove, source.line_count());
  for (std::int64_t line = std::max<std::int64_t>(near - kFarthestMove, 1); line <= last; ++line) {
    const auto number = static_cast<std::uint32_t>(line);
    if (trim(source.line(number)) == text) found.push_back(number);
  }
  std::ranges::stable_sort(found, {}, [&](std::uint32_t line) { return std::abs(line - near); });
  return found;
}

// The nearest line that is new, and has one of the old line's neighbours.
std::optional<std::uint32_t> find_edited(const SourceText& before, std::uint32_t line,
                                         const SourceText& after, std::uint32_t near) {
  constexpr std::uint32_t kReach = 20;
  const auto is_same = [&](std::uint32_t old_line, std::uint32_t new_line) {
    return old_line > 0 && new_line > 0 &&
           trim(before.line(old_line)) == trim(after.line(new_line));
  };
  for (std::uint32_t distance = 0; distance <= kReach; ++distance) {
    for (const std::uint32_t other : {near + distance, near - std::min(distance, near - 1)}) {
      if (other <= after.line_count() &&
          (is_same(line - 1, other - 1) || is_same(line + 1, other + 1)) &&
          find_text(before, trim(after.line(other)), line).empty())
        return other;
    }
  }
  return std::nullopt;
}

// `expected` is where the line would be if only its function had moved.
std::optional<std::uint32_t> match_text(const SourceText& before, std::uint32_t line,
                                        const SourceText& after,
                                        std::optional<std::uint32_t> expected) {
  const std::string_view text = trim(before.line(line));
  const auto found = find_text(after, text, expected.value_or(line));
  if (!expected) {
    const bool is_unique = found.size() == 1 && find_text(before, text, line).size() == 1;
    return is_unique ? std::optional(found.front()) : std::nullopt;
  }
  // Another function's line of the same text would be found too, if this one was edited.
  if (found.size() < find_text(before, text, line).size()) {
    if (const auto edited = find_edited(before, line, after, *expected)) return edited;
  }
  return found.empty() ? std::nullopt : std::optional(found.front());
}

}  // namespace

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
  if (has_old_text && before.path == after.path) return result = {file, line.line};
  if (has_old_text && after.text) {
    const auto found = match_text(*before.text, line.line, *after.text, expected);
    return result = found ? SourceLine{file, *found}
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

// Once a line has moved within its function, the others' distances from the start prove nothing.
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
      "their function, "
      "which an edit within it upsets; `oparchive` keeps a session's sources",
      *matched_by_distance_.begin(), others == 0 ? "" : " and " + counted(others, "other file"))};
}

}  // namespace opsample
