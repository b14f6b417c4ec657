#include <unistd.h>

#include <algorithm>
#include <set>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/events/event_parser.h"
#include "libsample/events/topdown.h"
#include "opctl/ocount/counting.h"

namespace opsample {
namespace {

constexpr const char* kUsualEvents =
    "task-clock,context-switches,cpu-migrations,page-faults,cycles,stalled-cycles-frontend,"
    "stalled-cycles-backend,instructions,branches,branch-misses";

enum class Format { kText, kCsv, kJson, kBrief };

Syntax syntax() {
  return {
      .program = "ocount",
      .usage = "[OPTION]... [COMMAND [ARGUMENT]...]",
      .summary = "Count events: of a command, of running processes or threads, or of whole CPUs.",
      .groups = {{"What to count",
                  {{"event", 0, "LIST", "as `ophelp` lists them, or NAME:UNITMASK:KERNEL:USER"},
                   {"topdown", 0, "", "what the processor's pipeline spends its slots on", true},
                   {"system-wide", 's', "", "every CPU; with a COMMAND, until that ends"},
                   {"cpu", 0, "LIST", "these CPUs, such as 0,2-3"},
                   {"pid", 0, "LIST", "these processes"},
                   {"tid", 0, "LIST", "these threads"},
                   {"no-children", 0, "", "leave out the processes that they start"}}},
                 {"When",
                  {{"duration", 0, "TIME", "stop after this long, such as 10s"},
                   {"interval", 0, "TIME", "show the counts of each interval, such as 1s", true},
                   {"count", 'n', "N", "end after this many intervals", true},
                   {"time-interval", 'i', "MS[:TIMES]", "both at once, in milliseconds"},
                   {"repeat", 0, "N", "run N times, and show the mean and the spread"}}},
                 {"Output",
                  {{"separate-cpu", 'c', "", "a row for each CPU"},
                   {"separate-thread", 't', "", "a row for each thread of -p or -r"},
                   {"format", 0, "FORMAT", "text, csv or json"},
                   {"brief-format", 'b', "", "OProfile's short form"},
                   {"output-file", 'f', "FILE", "write there"}}},
                 {"As OProfile spells them",
                  {other_spelling({"events", 'e', "LIST"}, "event"),
                   other_spelling({"cpu-list", 'C', "LIST"}, "cpu"),
                   other_spelling({"process-list", 'p', "PIDS"}, "pid"),
                   other_spelling({"thread-list", 'r', "TIDS"}, "tid")}},
                 ignored_options({{"verbose", 'V'}})},
      .takes_command = true,
      .examples = {{"./program", "count a command's events"},
                   {"--repeat=5 ./program", "with the spread between runs"},
                   {"-s --interval=1s -e page-faults", "the whole system, each second"}}};
}

void read_targets(const Arguments& arguments, Counting& counting) {
  Settings& targets = counting.targets;
  for (const char* key : {"cpu", "pid", "tid"}) targets.set(key, join(arguments.values(key), ","));
  counting.system_wide = arguments.has("system-wide");
  if (std::ranges::count(
          std::array{counting.counts_cpus(), !targets.pids.empty(), !targets.tids.empty()}, true) >
      1) {
    throw UsageError("give one kind of target: CPUs, processes or threads");
  }
  if (counting.counts_command() && counting.command.empty()) {
    throw UsageError("say what to count: `ocount COMMAND`, --pid, --tid, --cpu or --system-wide");
  }
  if (arguments.has("separate-cpu") && !counting.counts_cpus())
    throw UsageError("--separate-cpu needs --system-wide or --cpu");
  if (arguments.has("separate-thread") && (counting.counts_cpus() || counting.counts_command())) {
    throw UsageError("--separate-thread needs --pid or --tid");
  }
  counting.by_place = arguments.has("separate-cpu") || arguments.has("separate-thread");
  counting.with_children = !arguments.has("no-children");
}

void read_times(const Arguments& arguments, Counting& counting) {
  constexpr std::uint64_t kMost = 1'000'000'000;
  if (const auto time = arguments.value("duration"))
    counting.duration = parse_duration(*time, "--duration");
  if (const auto text = arguments.value("time-interval")) {
    const std::size_t colon = text->find(':');
    counting.interval = std::chrono::milliseconds(
        parse_count(text->substr(0, colon), "--time-interval, in milliseconds,", 1, kMost));
    if (colon != std::string::npos)
      counting.most_intervals =
          parse_count(text->substr(colon + 1), "--time-interval's TIMES", 1, kMost);
  }
  if (const auto time = arguments.value("interval"))
    counting.interval = parse_duration(*time, "--interval");
  if (counting.interval && *counting.interval < std::chrono::milliseconds(1))
    throw UsageError("--interval takes 1ms or more");
  if (const auto count = arguments.value("count")) {
    if (!counting.interval) throw UsageError("--count is a number of intervals; give --interval");
    counting.most_intervals = parse_count(*count, "--count", 1, kMost);
  }
  counting.repeats = parse_count(arguments.value("repeat").value_or("1"), "--repeat", 1, 100'000);
  if (counting.repeats > 1 && (counting.interval || arguments.has("separate-thread") ||
                               (counting.command.empty() && !counting.duration))) {
    throw UsageError(
        "--repeat needs a command or --duration, and neither --interval nor "
        "--separate-thread");
  }
}

// Events that lack a count for one reason are named together.
void explain_gaps(const CountTable& table) {
  std::vector<std::string> absent;
  std::set<std::string> others;
  bool lost_kernel = false;
  for (const CountedRow& row : table.rows) {
    const Event& event = *row.count.event;
    if (row.count.is_absent) {
      absent.push_back(event.name);
    } else if (!row.count.problem.empty()) {
      others.insert(fmt::format("{} was not counted: {}", event.name, row.count.problem));
    }
    lost_kernel |= !event.kernel && row.count.problem.empty();
  }
  if (!absent.empty())
    notice(fmt::format("this machine has no counter for {}; `ophelp` lists what it has",
                       join(absent, ", ")));
  notices({others.begin(), others.end()});
  if (lost_kernel && ::geteuid() != 0)
    notice("events marked :u leave out the kernel; sudo counts that too");
}

int run(const Arguments& arguments) {
  std::string events = join(arguments.values("event"), ",");
  std::optional<TopDownChoice> topdown;
  if (arguments.has("topdown")) {
    topdown = choose_topdown_here(EventUse::kCounting);
    events = topdown->events + "," + events;
  }
  Counting counting{
      .events = EventParser(EventUse::kCounting).parse(events.empty() ? kUsualEvents : events),
      .topdown = topdown ? topdown->model : nullptr,
      .command = arguments.operands()};
  if (counting.events.empty()) throw UsageError("--event needs an event; `ophelp` lists them");
  for (const Event& event : counting.events) {
    if (event.is_clock() && event.user != event.kernel) {
      throw UsageError(
          "{} can't count user space and the kernel apart; leave out its modifier, or sample it "
          "with operf",
          event.name);
    }
  }
  read_targets(arguments, counting);
  read_times(arguments, counting);
  const auto format = arguments.has("brief-format")
                          ? Format::kBrief
                          : static_cast<Format>(choose(arguments.value("format").value_or("text"),
                                                       "--format", {"text", "csv", "json"}));
  if (topdown && format != Format::kText && format != Format::kJson)
    throw UsageError("--topdown prints text or JSON");
  const auto path = arguments.value("output-file");
  const Fd file = path ? open_at(AT_FDCWD, *path, O_WRONLY | O_CREAT | O_TRUNC, 0666) : Fd();
  if (path && !file) throw errno_error("cannot write {}", *path);

  bool is_first = true;
  return count_events(counting, [&](const CountTable& table) {
    if (is_first) explain_gaps(table);
    const std::string text = format == Format::kText ? counts_text(table)
                             : format == Format::kBrief
                                 ? counts_brief(table, !counting.command.empty())
                             : format == Format::kCsv ? counts_csv(table, is_first)
                                                      : counts_json(table);
    write_all(file ? file.get() : STDOUT_FILENO, text, path.value_or("the output"));
    is_first = false;
  });
}

}  // namespace
}  // namespace opsample

int main(int argc, char** argv) {
  return opsample::run_program(argc, argv, opsample::syntax(), opsample::run);
}
