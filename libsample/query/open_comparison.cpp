#include "libsample/query/open_comparison.h"

#include <algorithm>
#include <cctype>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/waits.h"
#include "libsample/render/caveats.h"

namespace opsample {
namespace {

using Words = std::vector<std::string>;

// Two lines that differ in their digits alone, as one: "no lines for 5% (old: 9%) of the samples".
std::string with_old_figures(std::string_view old_line, std::string_view new_line) {
  const std::vector<std::string_view> old_words = split(old_line, ' ');
  Words merged;
  for (const std::string_view word : split(new_line, ' ')) {
    const std::string_view old_word = old_words[merged.size()];
    const auto bare = [](std::string_view text) {
      return text.substr(0, text.find_last_not_of(",;:") + 1);
    };
    merged.push_back(word == old_word ? std::string(word)
                                      : fmt::format("{} (old: {}){}", bare(word), bare(old_word),
                                                    word.substr(bare(word).size())));
  }
  return join(merged, " ");
}

// What holds for both sides is said once, with the figures of each.
Words caveats_of_sides(const Profile& old_side, const Profile& new_side, Names wanted) {
  const auto without_figures = [](std::string line) {
    std::ranges::replace_if(
        line, [](unsigned char c) { return std::isdigit(c) != 0; }, '0');
    line.erase(
        std::unique(line.begin(), line.end(), [](char a, char b) { return a == '0' && b == '0'; }),
        line.end());
    return line;
  };
  Words of_old = caveats(old_side, wanted);
  Words of_new = caveats(new_side, wanted);
  for (std::string& line : of_new) {
    const auto twin = !line.starts_with("warning: ") || std::ranges::count(of_old, line) > 0
                          ? std::ranges::find(of_old, without_figures(line), without_figures)
                          : of_old.end();
    if (twin == of_old.end()) {
      line.insert(0, "new: ");
    } else {
      line = "both: " + with_old_figures(*twin, line);
      of_old.erase(twin);
    }
  }
  for (std::string& line : of_old) line.insert(0, "old: ");
  std::ranges::copy(of_new, std::back_inserter(of_old));
  return of_old;
}

void add_one_sided_events(const Profile& side, const Profile& other, std::string_view which,
                          Words& lines) {
  for (const Column& event : side.columns) {
    if (std::ranges::none_of(other.columns,
                             [&](const Column& twin) { return twin.row.name == event.row.name; })) {
      lines.push_back(fmt::format(
          "only the {} side has {}, so it is not compared; record both with the same events", which,
          event.row.name));
    }
  }
}

// Otherwise every caller would be gone on one side and new on the other.
void flatten_unless_both_have_stacks(Profile& old_side, Profile& new_side, Words& lines) {
  if (old_side.callers.empty() == new_side.callers.empty()) return;
  const bool is_old_flat = old_side.callers.empty();
  Profile& flat = is_old_flat ? old_side : new_side;
  Profile& deep = is_old_flat ? new_side : old_side;
  if (flat.entries.empty() || wait_event(flat)) return;
  for (Entry& entry : deep.entries) entry.callers = nullptr;
  deep.callers.clear();
  std::erase(flat.notices, kNoStacks);
  lines.push_back(fmt::format(
      "only the {} side has call stacks, so the comparison is flat; record both with -g",
      is_old_flat ? "new" : "old"));
}

Nanoseconds mean_sampled(const Profile& side) {
  Nanoseconds sum{};
  std::int64_t runs = 0;
  for (const RunRow& run : side.runs) {
    sum += run.sampled;
    runs += run.sampled > Nanoseconds{} ? 1 : 0;
  }
  return sum / std::max<std::int64_t>(runs, 1);
}

void explain_rows_of_hosts(const Comparison& comparison, Detail detail, Words& lines) {
  const NoiseModel& noise = comparison.events().front().noise;
  const bool is_mean = noise.old_runs() > 1 || noise.new_runs() > 1;
  if (detail.hosts && comparison.new_side().is_of_fleet) {
    lines.emplace_back("by host, each side's total is the sum of its hosts, and not their mean");
  } else if ((detail.hosts || detail.labels) && is_mean) {
    lines.emplace_back(
        "each row is divided by the number of all its side's runs or hosts, so the rows add up to "
        "their mean");
  }
}

void add_unlike_recordings(const Comparison& comparison, Words& lines) {
  const Profile& before = comparison.old_side();
  const Profile& after = comparison.new_side();
  add_one_sided_events(before, after, "old", lines);
  add_one_sided_events(after, before, "new", lines);
  for (const ComparedEvent& event : comparison.events()) {
    const EventRow& one = before.columns[event.in_old].row;
    const EventRow& other = after.columns[event.in_new].row;
    if (one.kernel != other.kernel || one.user != other.user) {
      lines.push_back(
          fmt::format("warning: only one side sampled {} in {}; compare like with like by {}",
                      one.name, one.kernel != other.kernel ? "the kernel" : "user space",
                      one.kernel != other.kernel ? "--user" : "--kernel"));
    }
  }
  if (before.runs.front().cpu_model != after.runs.front().cpu_model)
    lines.emplace_back("warning: the sides were recorded on different kinds of CPU");
  constexpr double kNotablyLonger = 1.05;
  const auto [shorter, longer] = std::minmax({before.time.length(), after.time.length()});
  if ((before.is_time_selected || after.is_time_selected) &&
      in_seconds(longer) > kNotablyLonger * in_seconds(shorter)) {
    lines.push_back(
        fmt::format("warning: the old side lasts {} and the new {}, and the changes are of "
                    "totals; select equal lengths",
                    format_offset(before.time.length()), format_offset(after.time.length())));
  } else if (before.is_of_fleet && after.runs.front().target.starts_with(kWholeSystem)) {
    // As when a release reaches the hosts one by one.
    const auto [less, more] = std::minmax({mean_sampled(before), mean_sampled(after)});
    if (in_seconds(more) > kNotablyLonger * in_seconds(less)) {
      lines.push_back(fmt::format(
          "warning: the mean old host was sampled for {} and the mean new one for {}, and the "
          "changes are of totals; select equal lengths, as with label:KEY=VALUE@14:00..14:30",
          format_offset(mean_sampled(before)), format_offset(mean_sampled(after))));
    }
  }
}

}  // namespace

OpenedComparison open_comparison(const ComparisonRequest& request, Detail detail, Names names,
                                 Names wanted, SourceFiles& sources) {
  detail.mean_host = true;
  Profile old_side = open_profile(request.old_side, detail, names);
  Profile new_side = open_profile(request.new_side, detail, names);
  for (const std::string& word : new_side.missing_images) {
    if (std::ranges::count(old_side.missing_images, word) > 0)
      throw Error(
          "{} is not an image of either side; `opreport --diff OLD NEW` lists those that are",
          word);
  }
  Words about_stacks;
  if (detail.stacks) flatten_unless_both_have_stacks(old_side, new_side, about_stacks);
  Words lines = caveats_of_sides(old_side, new_side, wanted);
  std::ranges::copy(about_stacks, std::back_inserter(lines));
  OpenedComparison opened{{std::move(old_side), std::move(new_side), sources}, std::move(lines)};
  add_unlike_recordings(opened.comparison, opened.caveats);
  explain_rows_of_hosts(opened.comparison, detail, opened.caveats);
  std::ranges::copy(opened.comparison.lines().notices(), std::back_inserter(opened.caveats));
  // The old build's sources are expected to have changed, and their lines have been matched.
  sources.forgive_all_but(opened.comparison.new_side());
  return opened;
}

void require_stacks(const Comparison& comparison, Detail detail) {
  require_stacks(comparison.old_side(), detail);
  require_stacks(comparison.new_side(), detail);
}

}  // namespace opsample
