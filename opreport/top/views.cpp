#include "opreport/top/views.h"

#include <algorithm>

#include <fmt/format.h>

#include "libsample/annotate/annotated_source.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/call_graph.h"
#include "libsample/profile/waits.h"
#include "libsample/render/labels.h"

namespace opsample {
namespace {

constexpr std::size_t kNameWidth = 24;

FunctionName name_of(const Function& function) {
  return {function.image->row.path, frame_label(function), function.address};
}

std::string columns(std::string_view share, std::string_view amount, std::string_view first,
                    std::string_view second) {
  return fmt::format("{:>7} {:>9}  {:{}.{}} {}", share, amount, first, kNameWidth,
                     second.empty() ? first.size() : kNameWidth, second);
}

ScreenRow row_of(const Profile& profile, Cost cost, Cost whole, const std::string& first,
                 const std::string& second) {
  const double percent = percent_of(cost.weight, whole.weight);
  return {columns(fmt::format("{:.2f}%", percent),
                  format_amount(static_cast<double>(cost.weight), profile.columns.front().row.unit),
                  first, second),
          percent, first + "\n" + second};
}

ScreenRow function_row(const Profile& profile, const Row& row, Cost whole, Query query,
                       const std::string& note) {
  query.subject = Subject::kCallers;
  query.function = name_of(*row.key.function);
  ScreenRow line = row_of(profile, row.costs.front(), whole, image_label(*row.key.image, false),
                          note.empty() ? query.function.label : short_label(*row.key.function));
  line.text += note;
  line.identity += fmt::format("\n{}", raw(query.function.address.value_or(ElfAddress{})));
  line.leads_to = std::move(query);
  return line;
}

// An image, a process or a thread, which leads to its functions.
ScreenRow group_row(const Profile& profile, const Row& row, Cost whole, Query query,
                    const std::string& note) {
  const RowKey& key = row.key;
  const std::string process = fmt::format("{} {}", raw(key.pid), printable(key.process));
  std::string second;
  if (query.subject == Subject::kImages) {
    query.image = key.image->row.path;
    query.narrowed_to = image_label(*key.image, false);
    second = image_label(*key.image, true);
  } else if (query.subject == Subject::kProcesses) {
    query.pid = key.pid;
    query.narrowed_to = process;
    second = image_label(*key.application, true);
  } else {
    query.tid = key.tid;
    query.narrowed_to = fmt::format("{} {}", raw(key.tid), printable(key.thread));
    second = process;
  }
  query.subject = Subject::kFunctions;
  ScreenRow line = row_of(profile, row.costs.front(), whole, query.narrowed_to, second);
  line.text += note;
  line.leads_to = std::move(query);
  return line;
}

// From the function's first line to a little after its last sampled one.
void add_lines(Screen& screen, const AnnotatedFile& file, const SourceFile& source,
               std::uint32_t declared, Cost whole) {
  constexpr std::uint32_t kContext = 3;
  constexpr std::uint32_t kLongestGap = 40;  // lines of other functions, between inlined ones
  std::uint32_t next = 1;
  const auto add = [&](std::uint32_t first, std::uint32_t last) {
    if (first > next && !screen.rows.empty()) screen.rows.push_back({fmt::format("{:>22}", "...")});
    for (next = std::max(next, first); next <= last; ++next) {
      const auto costs = file.lines.find(next);
      const bool is_sampled = costs != file.lines.end();
      if (!is_sampled && (!source.text || next > source.text->line_count())) continue;
      const Costs sums = is_sampled ? costs->second.all() : Costs(2);
      const auto share = [&](Cost cost) {
        return cost.is_zero() ? "" : fmt::format("{:.2f}%", percent_of(cost.weight, whole.weight));
      };
      screen.rows.push_back(
          {fmt::format("{:>7} {:>7} {:6}  {}", share(sums[0]), share(sums[1]), next,
                       source.text ? printable_line(source.text->line(next)) : ""),
           percent_of(sums[0].weight + sums[1].weight, whole.weight), std::to_string(next)});
    }
  };
  for (const auto& [number, costs] : file.lines) {
    const bool is_in_body = declared != 0 && number >= declared;
    const std::uint32_t near = number - std::min(number, kContext);
    add(is_in_body && number < std::max(next, declared) + kLongestGap ? std::min(declared, near)
                                                                      : near,
        number + kContext);
  }
}

}  // namespace

void show_ranking(Screen& screen, const Profile& profile, const Query& query) {
  struct Ranking {
    const char* subject;
    const char* first;
    const char* second;
    Grouping grouping;
  };
  const auto rankings = std::to_array<Ranking>(
      {{"Functions", "image", "function", {.image = true, .function = true}},
       {"Images", "image", "path", {.image = true}},
       {"Processes", "process", "program", {.process = true, .application = true}},
       {"Threads", "thread", "process", {.thread = true}}});
  const Ranking& ranking = rankings.at(raw(query.subject));
  screen.subject = ranking.subject;
  const Column& event = profile.columns.front();
  screen.titles = columns("share",
                          event.row.measures_time() ? "time"
                          : event.row.is_of_heap()  ? count_title(event)
                                                    : "events",
                          ranking.first, ranking.second);
  // Idle threads would otherwise top every list of waits.
  const bool is_of_waits = profile.columns.front().has_waits();
  std::vector<Row> rows = is_of_waits ? aggregate(with_work_first(profile), ranking.grouping)
                                      : aggregate(profile, ranking.grouping);
  sort_rows(rows, {}, false);
  const Cost whole = profile.total().front();
  for (Row& row : rows) {
    row.costs = {row.costs.back()};
    screen.rows.push_back((ranking.grouping.function ? function_row : group_row)(
        profile, row, whole, query, destinations_note(row.destinations.of(is_of_waits ? 1 : 0))));
  }
}

void show_callers(Screen& screen, const Profile& profile, const Query& query) {
  screen.subject = "Callers of " + query.function.label;
  if (profile.callers.empty() && !profile.entries.empty()) {
    screen.rows = {
        {"This session has no call stacks. Start its daemon with `opctl --start --callgraph`, or "
         "run `optop -g`."}};
    return;
  }
  screen.titles = columns("share", "with calls", "image", "function");
  for (CallBlock& block : build_call_graph(
           profile, {.image = true, .function = true, .inlined = true, .children = true})) {
    if (name_of(*block.function.key.function) != query.function) continue;
    const Cost whole = block.function.inclusive.front();
    screen.subject += fmt::format(" ({:.2f}% with all that it calls)",
                                  percent_of(whole.weight, profile.total().front().weight));
    std::ranges::reverse(block.callers);
    screen.first_choice = 1;
    for (const auto& [title, rows] :
         {std::pair("Called from:", &block.callers), std::pair("Calls:", &block.callees)}) {
      if (!rows->empty()) screen.rows.push_back({title});
      for (const Row& row : *rows) {
        screen.rows.push_back(function_row(profile, row, whole, query, ""));
        screen.rows.back().identity += title;
      }
    }
    return;
  }
}

void show_source(Screen& screen, Profile& profile, const Query& query, Cost total,
                 SourceFiles& sources) {
  screen.subject = "Source of " + query.function.label;
  std::erase_if(profile.entries, [&](const Entry& entry) {
    return name_of(entry.site->function()) != query.function;
  });
  // Of a recursion, the innermost call counts.
  profile.entries.erase(std::ranges::unique(profile.entries, {}, &Entry::slice).begin(),
                        profile.entries.end());
  if (profile.entries.empty()) return;
  const Costs whole = profile.total();
  screen.subject +=
      fmt::format(" ({:.2f}% its own, {:.2f}% in calls)", percent_of(whole[0].weight, total.weight),
                  percent_of(whole[1].weight, total.weight));
  const Function& function = profile.entries.front().site->function();
  const AnnotatedSource annotated = annotate_source(profile, false);
  if (annotated.files.empty()) {
    screen.rows = {
        {printable(fmt::format("No source lines for {}: {}.", base_name(function.image->row.path),
                               function.image->why_no_lines))}};
    return;
  }
  const auto own = std::ranges::find(annotated.files, function.declared.file, &AnnotatedFile::path);
  const AnnotatedFile& file = own != annotated.files.end() ? *own : annotated.files.front();
  const SourceFile& source = sources.open(file.path, *file.image);
  const std::string doubt =
      !source.text ? fmt::format(" ({}; give its folder with --search-dirs)", source.problem)
      : source.is_newer_than_code ? " (newer than the program: lines may have moved)"
                                  : "";
  screen.titles =
      printable(fmt::format("{:>7} {:>7} {:>6}  {}{}", "own", "calls", "line", file.path, doubt));
  add_lines(screen, file, source, own != annotated.files.end() ? function.declared.line : 0, total);
  screen.first_choice = static_cast<std::size_t>(
      std::ranges::max_element(screen.rows, {}, &ScreenRow::percent) - screen.rows.begin());
}

}  // namespace opsample
