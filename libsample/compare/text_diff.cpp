#include "libsample/compare/text_diff.h"

#include <algorithm>
#include <span>

#include <absl/container/flat_hash_map.h>
#include <dtl/dtl.hpp>

#include "libsample/base/text.h"

namespace opsample {
namespace {

using LineNumbers = std::vector<std::uint32_t>;
using LineRange = std::span<const std::uint32_t>;

// Each match may leave other lines unique among the rest. Real edits need two or three rounds.
constexpr int kMostDiffRounds = 16;
// A diff takes time in proportion to its lines times its changes. Where that could be longer than
// about a second, the texts are first cut in halves.
constexpr std::size_t kMostLinesInADiff = 20'000;

// This is a patience diff: the lines that each side has just once are matched first, and then what
// lies between them. A plain diff would match the loop of one function with its twin in another.
class LineDiff {
 public:
  LineDiff(const SourceText& before, const SourceText& after)
      : old_{before, ids_of(before)}, new_{after, ids_of(after)} {}

  LineNumbers run() {
    for (int round = 0; round < kMostDiffRounds; ++round) {
      const LineNumbers before = old_.unmatched();
      const LineNumbers after = new_.unmatched();
      const std::size_t matched_so_far = matches_;
      match_around_unique(before, after, round);
      if (matches_ != matched_so_far) continue;
      match_backwards();
      match_edits();
      // Lines that are not unique may have moved too.
      match_common(old_.unmatched(), new_.unmatched());
      if (matches_ == matched_so_far) break;
    }
    return std::move(old_.twins);
  }

 private:
  struct Side {
    const SourceText& text;
    LineNumbers ids;  // by the line's number; equal lines have equal ids
    LineNumbers twins = LineNumbers(ids.size());

    LineNumbers unmatched() const {
      LineNumbers lines;
      for (std::uint32_t line = 1; line < twins.size(); ++line) {
        if (twins[line] == 0) lines.push_back(line);
      }
      return lines;
    }
  };
  using Pairs = std::vector<std::pair<std::uint32_t, std::uint32_t>>;

  LineNumbers ids_of(const SourceText& text) {
    LineNumbers ids(1);
    for (std::uint32_t line = 1; line <= text.line_count(); ++line) {
      const auto next = static_cast<std::uint32_t>(ids_.size());
      ids.push_back(ids_.try_emplace(trim(text.line(line)), next).first->second);
      uses_.resize(ids_.size());
      ++uses_[ids.back()];
    }
    return ids;
  }

  void pair_up(std::uint32_t old_line, std::uint32_t new_line) {
    old_.twins[old_line] = new_line;
    new_.twins[new_line] = old_line;
    ++matches_;
  }

  // The longest common subsequence.
  Pairs common(LineRange before, LineRange after) const {
    if (before.empty() || after.empty()) return {};
    if (std::min(before.size(), after.size()) > kMostLinesInADiff) {
      Pairs pairs = common(before.first(before.size() / 2), after.first(after.size() / 2));
      std::ranges::copy(common(before.subspan(before.size() / 2), after.subspan(after.size() / 2)),
                        std::back_inserter(pairs));
      return pairs;
    }
    const auto ids = [](const Side& side, LineRange lines) {
      LineNumbers chosen;
      for (const std::uint32_t line : lines) chosen.push_back(side.ids[line]);
      return chosen;
    };
    dtl::Diff<std::uint32_t> diff(ids(old_, before), ids(new_, after));
    diff.compose();
    Pairs pairs;
    std::size_t in_old = 0;
    std::size_t in_new = 0;
    for (const auto& [id, edit] : diff.getSes().getSequence()) {
      if (edit.type == dtl::SES_COMMON) pairs.emplace_back(before[in_old], after[in_new]);
      in_old += edit.type == dtl::SES_ADD ? 0 : 1;
      in_new += edit.type == dtl::SES_DELETE ? 0 : 1;
    }
    return pairs;
  }

  void match_common(LineRange before, LineRange after) {
    for (const auto& [old_line, new_line] : common(before, after)) pair_up(old_line, new_line);
  }

  bool can_pair(std::uint32_t old_line, std::uint32_t new_line) const {
    return old_line > 0 && new_line > 0 && old_line < old_.ids.size() &&
           new_line < new_.ids.size() && old_.twins[old_line] == 0 && new_.twins[new_line] == 0 &&
           old_.ids[old_line] == new_.ids[new_line];
  }

  // For lines that are unique, and that the diff has left over since they have changed places.
  Pairs wherever_they_are(LineRange before, LineRange after) const {
    absl::flat_hash_map<std::uint32_t, std::uint32_t> new_lines;
    for (const std::uint32_t line : after) new_lines[new_.ids[line]] = line;
    Pairs pairs;
    for (const std::uint32_t line : before) pairs.emplace_back(line, new_lines.at(old_.ids[line]));
    return pairs;
  }

  void match_around_unique(LineRange before, LineRange after, int round) {
    absl::flat_hash_map<std::uint32_t, std::pair<int, int>> counts;
    for (const std::uint32_t line : before) ++counts[old_.ids[line]].first;
    for (const std::uint32_t line : after) ++counts[new_.ids[line]].second;
    const auto unique = [&](const Side& side, LineRange lines) {
      LineNumbers found;
      std::ranges::copy_if(lines, std::back_inserter(found), [&](std::uint32_t line) {
        return counts[side.ids[line]] == std::pair(1, 1);
      });
      return found;
    };
    const LineNumbers old_lines = unique(old_, before);
    const LineNumbers new_lines = unique(new_, after);
    Pairs anchors =
        round == 0 ? common(old_lines, new_lines) : wherever_they_are(old_lines, new_lines);
    for (const auto& [old_line, new_line] : anchors) pair_up(old_line, new_line);
    if (round == 0) anchors.insert(anchors.begin(), {0, 0});
    // A line belongs with what comes before it, as a body does with its function's head.
    for (auto [old_line, new_line] : anchors) {
      while (can_pair(++old_line, ++new_line)) pair_up(old_line, new_line);
    }
  }

  // Only once the moved blocks have been found, or this would take their last lines.
  void match_backwards() {
    auto new_line = static_cast<std::uint32_t>(new_.ids.size());
    for (auto line = static_cast<std::uint32_t>(old_.ids.size()); line-- > 1;) {
      if (new_line > 0 && can_pair(line, new_line - 1)) pair_up(line, new_line - 1);
      new_line = old_.twins[line];
    }
  }

  // The unmatched lines that follow a line; 0 is the start of the text.
  static LineNumbers gap_after(const Side& side, std::uint32_t line) {
    LineNumbers lines;
    while (++line < side.twins.size() && side.twins[line] == 0) lines.push_back(line);
    return lines;
  }

  template <class Visit>
  void for_each_hunk(Visit visit) {
    for (std::uint32_t line = 0; line < old_.twins.size(); ++line) {
      if (line != 0 && old_.twins[line] == 0) continue;
      const LineNumbers before = gap_after(old_, line);
      if (before.empty()) continue;
      visit(before, gap_after(new_, old_.twins[line]));
      line = before.back();
    }
  }

  // Whether they begin and end alike for at least half of the longer one.
  bool is_similar(std::uint32_t old_line, std::uint32_t new_line) const {
    const std::string_view a = trim(old_.text.line(old_line));
    const std::string_view b = trim(new_.text.line(new_line));
    const auto head = std::ranges::mismatch(a, b).in1 - a.begin();
    const auto tail = std::mismatch(a.rbegin(), a.rend(), b.rbegin(), b.rend()).first - a.rbegin();
    return 2 * (head + tail) >= std::max(std::ssize(a), std::ssize(b));
  }

  // Whether equal lines lead from an old line and its supposed twin, in one direction, to a line
  // that each text has only once, or to their ends. A common line such as "return true;" is matched
  // by chance, and says nothing about its neighbours.
  bool is_held_in_place(std::uint32_t old_line, std::uint32_t new_line, int direction) const {
    while (true) {
      old_line += direction;
      new_line += direction;
      const bool has_old_ended = old_line == 0 || old_line == old_.ids.size();
      const bool has_new_ended = new_line == 0 || new_line == new_.ids.size();
      if (has_old_ended || has_new_ended) return has_old_ended && has_new_ended;
      if (old_.twins[old_line] != new_line || old_.ids[old_line] != new_.ids[new_line])
        return false;
      if (uses_[old_.ids[old_line]] == 2) return true;
    }
  }

  void match_edits() {
    for_each_hunk([this](LineRange before, LineRange after) { match_common(before, after); });
    for_each_hunk([this](LineRange before, LineRange after) {
      constexpr std::size_t kReach = 20;
      const bool is_line_for_line =
          before.size() == after.size() && (is_held_in_place(before.front(), after.front(), -1) ||
                                            is_held_in_place(before.back(), after.back(), 1));
      for (const std::uint32_t line : before) {
        const LineRange near = after.first(std::min(after.size(), kReach));
        const auto twin = std::ranges::find_if(
            near, [&](std::uint32_t other) { return is_line_for_line || is_similar(line, other); });
        if (twin == near.end()) continue;
        pair_up(line, *twin);
        after = after.subspan(static_cast<std::size_t>(twin - near.begin()) + 1);
      }
    });
  }

  absl::flat_hash_map<std::string_view, std::uint32_t> ids_;
  std::vector<std::uint32_t> uses_;  // of each id, in both texts together
  Side old_;
  Side new_;
  std::size_t matches_ = 0;
};

}  // namespace

std::vector<std::uint32_t> follow_lines(const SourceText& before, const SourceText& after) {
  return LineDiff(before, after).run();
}

}  // namespace opsample
