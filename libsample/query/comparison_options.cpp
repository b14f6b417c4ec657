#include "libsample/query/comparison_options.h"

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/query/specifications.h"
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
  // If either side selects a time, both count a session as one run instead of averaging its runs.
  Selection& before = request.old_side.selection;
  Selection& after = request.new_side.selection;
  before.joins_runs = after.joins_runs = !before.time.is_whole() || !after.time.is_whole();
  return request;
}

}  // namespace opsample
