#include "libsample/query/comparison_options.h"

#include <algorithm>
#include <cctype>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/profile/waits.h"
#include "libsample/query/specifications.h"
#include "libsample/render/caveats.h"
#include "libsample/store/session_paths.h"

namespace opsample {
namespace {

using Words = std::vector<std::string>;

struct Sides {
  Words common;
  std::vector<Words> own;
};

bool names_hosts(const std::string& word) {
  return word.starts_with("host:") || word.starts_with("label:");
}

// "NAME", "a,b", "run*", a path or a fleet's "label:KEY=VALUE", and then perhaps "@FROM..TO".
Words specifications_of(std::string side) {
  Words words;
  const std::size_t at = side.rfind('@');
  const std::size_t dots = side.find("..", at);
  if (dots != std::string::npos && side.find('/', at) == std::string::npos) {
    if (dots > at + 1) words.push_back("since:" + side.substr(at + 1, dots - at - 1));
    if (dots + 2 < side.size()) words.push_back("until:" + side.substr(dots + 2));
    side.resize(at);
  }
  if (side.starts_with("session:") || side.starts_with("archive:") || names_hosts(side)) {
    words.push_back(side);
    return words;
  }
  for (std::string name : split_list(side)) {
    const bool is_here =
        !list_sessions(name).empty() || (name.ends_with(".db") && open_regular(name));
    if (is_here && name.find('/') == std::string::npos) name.insert(0, "./");
    words.push_back("session:" + join_list(Words{name}));
  }
  return words;
}

Sides sides_after_option(const Arguments& arguments) {
  const auto option = std::ranges::find(arguments.options(), "diff", &Arguments::Given::name);
  Words named;
  Sides sides;
  const auto add = [&](const std::string& word, bool follows_option) {
    const bool may_be_a_side =
        (names_hosts(word) && arguments.has("fleet")) || !is_selecting_tag(word);
    (follows_option && named.size() < 2 && may_be_a_side ? named : sides.common).push_back(word);
  };
  if (!option->value.empty()) add(option->value, true);
  for (std::size_t i = 0; i < arguments.operands().size(); ++i)
    add(arguments.operands()[i], i >= option->operands_before);
  for (const std::string& word : sides.common) {
    if (word.ends_with(".db") || word.starts_with("session:") || !list_sessions(word).empty())
      throw UsageError(
          "--diff takes two sides, and {} is a third; join several runs with commas, or put a "
          "pattern in quotes",
          word);
  }
  for (const std::string& side : named) {
    if (arguments.has("fleet") && !names_hosts(side) && side.find('=') != std::string::npos)
      throw UsageError("a side that is a label is written label:{}", side);
  }
  if (named.size() < 2 && arguments.has("fleet")) {
    throw UsageError(
        "with --fleet, --diff takes two sides, each label:KEY=VALUE, host:NAME or @FROM..TO");
  }
  if (named.empty()) named.emplace_back(kPreviousSession);
  if (named.size() == 1) named.emplace_back(kCurrentSession);
  sides.own = {specifications_of(named[0]), specifications_of(named[1])};
  return sides;
}

Sides sides_in_braces(const Words& words) {
  Sides sides;
  bool is_open = false;
  bool is_balanced = true;
  for (const std::string& word : words) {
    if (word != "{" && word != "}" && word != "{}") {
      (is_open ? sides.own.back() : sides.common).push_back(word);
      continue;
    }
    is_balanced &= is_open == (word == "}");
    if (word != "}") sides.own.emplace_back();
    is_open = word == "{";
  }
  if (!is_balanced || is_open || (!sides.own.empty() && sides.own.size() != 2))
    throw UsageError(
        "a comparison is {{ OLD }} {{ NEW }}, with each brace a word of its own; or --diff OLD "
        "NEW");
  return sides;
}

ReportRequest read_side(const Arguments& arguments, Words words, const Words& own) {
  std::ranges::copy(own, std::back_inserter(words));
  ReportRequest request = read_report_request(arguments, words);
  request.selection.any_build = request.selection.may_be_empty = true;
  return request;
}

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
    lines.emplace_back("each row is its part of the mean of all the side's runs or hosts");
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

OptionGroup comparison_options() {
  return {"Comparing",
          {{"diff", 0, "[OLD]",
            "--diff OLD NEW compares two sides (previous and current, unless given). Each is a "
            "session, a path, "
            "several runs as a,b or 'a*', a time as [SESSION]@10s..20s, or a fleet's "
            "label:KEY=VALUE or host:NAME"},
           {"fail-above", 0, "PERCENT",
            "exit with 3 if the total or a row has grown by more than noise, and by more than this "
            "much of the old total"}}};
}

std::optional<ComparisonRequest> read_comparison(const Arguments& arguments) {
  Sides sides = sides_in_braces(arguments.operands());
  const bool is_braced = !sides.own.empty() && !arguments.has("diff");
  if (sides.own.empty() && arguments.has("diff")) sides = sides_after_option(arguments);
  std::optional<double> limit;
  if (const auto text = arguments.value("fail-above"))
    limit = parse_percent(*text, "--fail-above", 100'000);
  if (sides.own.empty() && limit)
    throw UsageError("--fail-above is for comparisons; give --diff OLD NEW too");
  if (sides.own.empty()) return std::nullopt;
  ComparisonRequest request{read_side(arguments, sides.common, sides.own[0]),
                            read_side(arguments, sides.common, sides.own[1]), is_braced, limit};
  // A stretch of time is one run, and what it is set beside must be summed alike.
  Selection& before = request.old_side.selection;
  Selection& after = request.new_side.selection;
  before.joins_runs = after.joins_runs = !before.time.is_whole() || !after.time.is_whole();
  return request;
}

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

void GrowthLimit::check(const Change& change, const ComparedEvent& event, const EventRow& row,
                        const std::function<std::string()>& name) {
  constexpr double kClearOfSamplingNoise = 1e-5;
  if (!percent_ || 100 * change.difference() <= *percent_ * event.noise.total().old_mean) return;
  if (!change.is_significant) {
    if (!event.noise.knows_spread() || change.sampling_chance > kClearOfSamplingNoise ||
        std::exchange(has_doubts_, true))
      return;
    return notice(
        fmt::format("warning: {} has grown by {}, but the runs are too few or too unlike to be "
                    "sure of it; give more runs a side",
                    name(), format_amount(change.difference(), row.unit)));
  }
  breaches_.push_back(fmt::format("{} has grown by {} of {}, more than {}% of the old total",
                                  name(), format_amount(change.difference(), row.unit), row.name,
                                  *percent_));
}

int GrowthLimit::exit_status() const {
  constexpr std::size_t kMostNamed = 5;
  for (std::size_t i = 0; i < std::min(breaches_.size(), kMostNamed); ++i) notice(breaches_[i]);
  return breaches_.empty() ? 0 : kExitSlower;
}

}  // namespace opsample
