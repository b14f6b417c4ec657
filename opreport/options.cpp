#include "opreport/options.h"

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/cli/output_format.h"
#include "libsample/query/separation.h"

namespace opsample {
namespace {

Format read_format(const Arguments& arguments) {
  if (arguments.has("xml"))
    throw UsageError("there is no XML output; --format=json has the same rows");
  const std::string file = lower_case(arguments.value("output-file").value_or(""));
  if (const auto name = arguments.has("format") ? arguments.value("format") : format_of_file(file))
    return choose<Format>(*name, "--format",
                          {{"text", Format::kText},
                           {"json", Format::kJson},
                           {"csv", Format::kCsv},
                           {"folded", Format::kFolded},
                           {"flamegraph", Format::kFlameGraph},
                           {"pprof", Format::kPprof},
                           {"callgrind", Format::kCallgrind},
                           {"html", Format::kHtml},
                           {"sqlite", Format::kSqlite}});
  if (arguments.has("open")) return Format::kHtml;
  for (const char* other : {".png", ".jpg", ".pdf", ".dot", ".xml"}) {
    if (file.ends_with(other))
      notice(fmt::format("there is no {} format, so the file is text; .svg and .html are graphical",
                         other));
  }
  return Format::kText;
}

void read_groups(const Arguments& arguments, Grouping& grouping) {
  const std::vector<std::pair<std::string, bool*>> fields{{"process", &grouping.process},
                                                          {"thread", &grouping.thread},
                                                          {"cpu", &grouping.cpu},
                                                          {"cgroup", &grouping.cgroup},
                                                          {"application", &grouping.application},
                                                          {"image", &grouping.image},
                                                          {"symbol", &grouping.function},
                                                          {"cause", &grouping.cause},
                                                          {"command", &grouping.command},
                                                          {"syscall", &grouping.operation},
                                                          {"target", &grouping.target},
                                                          {"device", &grouping.device},
                                                          {"host", &grouping.host},
                                                          {"label", &grouping.label}};
  const std::map<std::string, std::string> synonyms{
      {"pid", "process"}, {"tid", "thread"}, {"function", "symbol"}, {"operation", "syscall"}};
  for (std::string name : arguments.list("group-by")) {
    if (const auto usual = synonyms.find(lower_case(name)); usual != synonyms.end())
      name = usual->second;
    if (constexpr std::string_view kLabel = "label:"; lower_case(name).starts_with(kLabel)) {
      // Several keys show all the labels.
      grouping.label_key = grouping.label ? "" : name.substr(kLabel.size());
      name = "label";
    }
    *choose<bool*>(name, "--group-by", fields) = true;
  }
}

void reject_together(const Arguments& arguments, std::initializer_list<const char*> names) {
  std::vector<const char*> given;
  std::ranges::copy_if(names, std::back_inserter(given),
                       [&](const char* name) { return arguments.has(name); });
  if (given.size() > 1)
    throw UsageError("--{} and --{} are different reports; give one of them", given[0], given[1]);
}

// False if the report is none of those that follow calls.
bool read_call_view(const Arguments& arguments, Layout& layout) {
  const auto tree = arguments.value("tree");
  if (!tree && !layout.is_export() && !arguments.has("callgraph")) return false;
  layout.view = tree || layout.is_export() ? View::kTree : View::kCallGraph;
  const bool wants_callers =
      tree && !tree->empty() && choose(*tree, "--tree", {"callees", "callers"}) == 1;
  if (wants_callers || arguments.has("inverted")) layout.direction = Direction::kCallers;
  layout.without_inlined = arguments.has("no-inline");
  Grouping& grouping = layout.grouping;
  grouping.application |= !grouping.has_groups() && !merges(arguments, "lib");
  grouping.image = grouping.function = grouping.inlined = grouping.children = true;
  return true;
}

void read_timeline(const Arguments& arguments, Layout& layout) {
  reject_together(arguments, {"timeline", "children"});
  if (layout.is_export()) throw UsageError("--timeline prints text, JSON or CSV");
  layout.view = View::kTimeline;
  Grouping& grouping = layout.grouping;
  grouping.time = true;
  grouping.function |= arguments.has("symbols");
  grouping.image |= grouping.function;
}

// The option that makes the report one about code, if there is one.
std::optional<std::string> option_about_code(const Arguments& arguments, const Layout& layout) {
  for (const char* name : {"symbols",
                           "inline",
                           "details",
                           "lines",
                           "children",
                           "callgraph",
                           "tree",
                           "timeline",
                           "threads",
                           "leaks",
                           "explain",
                           "sql",
                           "debug-info",
                           "show-address",
                           "include-symbols",
                           "exclude-symbols",
                           "exclude-dependent",
                           "own-code",
                           "focus",
                           "ignore",
                           "hide",
                           "kernel",
                           "user",
                           "cpu",
                           "off-cpu",
                           "wall",
                           "cause",
                           "exclude-cause"}) {
    if (arguments.has(name)) return fmt::format("--{}", name);
  }
  const Grouping& grouping = layout.grouping;
  if (grouping.function || grouping.image || grouping.cause || grouping.cpu) return "that grouping";
  return layout.is_export() ? std::optional("that format") : std::nullopt;
}

// False if the report is no table of system calls or of disk requests. With a report about code,
// --syscalls only selects the event.
bool read_operations(const Arguments& arguments, Layout& layout) {
  for (const char* other : {"io", "wall"}) reject_together(arguments, {"syscalls", other});
  if (arguments.has("syscalls") && arguments.has("cpu"))
    throw UsageError("a call can move between CPUs, so it has none; leave out --cpu");
  Grouping& grouping = layout.grouping;
  const bool is_of_disks = arguments.has("io") || grouping.device;
  const bool must_be_exact = is_of_disks || grouping.has_operations();
  const auto other = option_about_code(arguments, layout);
  if (other && must_be_exact) {
    throw UsageError("{} can't go with the exact counts of {}; {}", *other,
                     is_of_disks ? "--io" : "--group-by=syscall or target",
                     layout.format == Format::kHtml || arguments.has("timeline")
                         ? "`opreport --open` has an I/O view"
                         : "`--syscalls --own-code --lines` shows who made the calls");
  }
  if (other || (!must_be_exact && !arguments.has("syscalls"))) return false;
  if (arguments.has("sort") || arguments.has("accumulated"))
    throw UsageError("this table goes by time; for another order, sort --format=csv");
  if (grouping.device && arguments.has("syscalls"))
    throw UsageError("system calls have no device; give --io in place of --syscalls");
  layout.view = is_of_disks ? View::kDisks : View::kSyscalls;
  layout.is_of_operations = true;
  grouping.is_of_disks = is_of_disks;
  if (grouping.has_groups()) return true;
  grouping.operation = true;
  grouping.device = grouping.process = grouping.target = is_of_disks;
  return true;
}

void read_view(const Arguments& arguments, Layout& layout) {
  reject_together(arguments, {"details", "lines", "tree", "callgraph", "explain", "timeline",
                              "threads", "leaks"});
  reject_together(arguments, {"details", "children"});
  if (arguments.has("explain") && layout.format != Format::kText)
    throw UsageError("--explain prints only text");
  Grouping& grouping = layout.grouping;
  read_groups(arguments, grouping);
  if (read_operations(arguments, layout)) return;
  if (arguments.has("threads")) {
    if (layout.is_export()) throw UsageError("--threads prints text, JSON or CSV");
    for (const char* other : {"group-by", "children", "wall", "syscalls"})
      reject_together(arguments, {"threads", other});
    layout.view = View::kThreads;
    grouping.thread = grouping.function = grouping.inlined = true;
    return;
  }
  if (arguments.has("leaks")) {
    if (layout.is_export())
      throw UsageError("--leaks prints text, JSON or CSV; for a picture, give --event=heap-live");
    for (const char* other : {"group-by", "children", "wall", "off-cpu", "syscalls"})
      reject_together(arguments, {"leaks", other});
    layout.view = View::kLeaks;
    grouping.process = grouping.function = grouping.inlined = grouping.children = true;
    return;
  }
  if (arguments.has("timeline")) return read_timeline(arguments, layout);
  if (read_call_view(arguments, layout)) return;
  if (arguments.has("inverted"))
    throw UsageError("--inverted is for --tree, flame graphs and folded stacks");
  grouping.children = arguments.has("children");
  const bool is_grouped = !arguments.list("group-by").empty();
  const auto has_any = [&](std::initializer_list<const char*> names) {
    return std::ranges::any_of(names, [&](const char* name) { return arguments.has(name); });
  };
  grouping.inlined = arguments.has("inline");
  grouping.address = arguments.has("details");
  if (const auto lines = arguments.value("lines")) {
    reject_together(arguments, {"lines", "show-address"});
    layout.view = View::kLines;
    grouping.lineless_by_function = !grouping.function && layout.format == Format::kText;
    const bool innermost = !lines->empty() && choose(*lines, "--lines", {"own", "innermost"}) == 1;
    grouping.lines = innermost ? Grouping::Lines::kInnermost : Grouping::Lines::kOwn;
    grouping.image = true;
    return;
  }
  grouping.function |=
      has_any({"symbols", "details", "debug-info", "show-address", "inline", "children"});
  if (!is_grouped) {
    grouping.application = !merges(arguments, "lib");
    grouping.image = true;
    grouping.function |= has_any({"accumulated", "include-symbols", "exclude-symbols", "own-code"});
  }
  grouping.image |= grouping.function;
  layout.view = is_grouped || grouping.function ? View::kColumns : View::kImages;
}

// The tables are a report of their own, and only the selection applies to them.
void check_tables(const Arguments& arguments, const Layout& layout) {
  const bool has_query = arguments.has("sql");
  if (!has_query && layout.format != Format::kSqlite) return;
  if (has_query && layout.is_export()) throw UsageError("--sql prints text, JSON or CSV");
  if (!has_query && !layout.output_file)
    throw UsageError("a database is not text; give -o profile.sqlite");
  const std::vector<OptionGroup> groups = layout_options();
  std::vector<std::string_view> others{"threshold", "sort", "reverse-sort",
                                       "inverted",  "wall", "rows"};
  for (const Option& option : groups.front().options) others.push_back(option.name);
  for (const std::string_view other : others) {
    if (other != "sql" && arguments.has(other)) {
      throw UsageError("--{} doesn't apply to {}; ask for that in the query", other,
                       has_query ? "--sql" : "--format=sqlite");
    }
  }
}

bool is_oprofiles(const Arguments& arguments, const Layout& layout) {
  const bool is_table = layout.view == View::kImages || layout.view == View::kColumns ||
                        layout.view == View::kCallGraph;
  return layout.format == Format::kText && is_table && !layout.is_of_operations &&
         !arguments.has("group-by") && !arguments.has("children") && !arguments.has("inline");
}

void check_output(const Arguments& arguments, const Layout& layout) {
  if (!layout.with_source && layout.format != Format::kHtml)
    throw UsageError("--no-source is for -o FILE.html");
  for (const char* option : {"wall", "inverted", "group-by"}) {
    if (layout.format == Format::kHtml && arguments.has(option))
      throw UsageError("a page has its own controls; leave out --{}", option);
  }
  if (layout.opens && layout.format != Format::kHtml && layout.format != Format::kFlameGraph)
    throw UsageError(
        "--open shows a page or a flame graph; give -o FILE.html or FILE.svg, or no -o");
  if (layout.presentation.rows && layout.is_export())
    throw UsageError("--rows is for text, JSON and CSV; this format has every stack");
  for (const char* other : {"threads", "explain"}) {
    if (layout.own_code && arguments.has(other))
      throw UsageError("--own-code doesn't apply to --{}; leave it out", other);
  }
}

}  // namespace

Detail Layout::detail() const {
  const bool only_counts_hosts = (grouping.host || grouping.label) && !grouping.function &&
                                 !grouping.address && grouping.lines == Grouping::Lines::kNone;
  return {.threads = grouping.thread || grouping.cgroup || format == Format::kPprof ||
                     format == Format::kHtml || grouping.time,
          .cpus = grouping.cpu,
          .stacks = grouping.children,
          .times = grouping.time || format == Format::kHtml || view == View::kLeaks,
          .joins_processes = !grouping.process && !grouping.command,
          .code = !(grouping.time || only_counts_hosts) || grouping.image || grouping.cause,
          .heap_changes = grouping.time || view == View::kLeaks,
          .operations = is_of_operations,
          .live_blocks = format == Format::kPprof,
          .hosts = grouping.host,
          .labels = grouping.label};
}

Names Layout::names() const {
  if (shows_lines() || (grouping.inlined && !without_inlined)) return Names::kLines;
  return grouping.function ? Names::kFunctions : Names::kNone;
}

std::vector<OptionGroup> layout_options() {
  return {{"Reports (without one: by application and image)",
           {{"symbols", 'l', "", "by function"},
            {"inline", 0, "", "by function, with inlined functions as rows of their own"},
            {"details", 'd', "", "by function and address"},
            {"lines", 0, "[innermost]",
             "by source line; code inlined from system headers counts for the line that calls it, "
             "unless 'innermost'"},
            {"children", 0, "", "with -l or --lines, add the cost of all that is called"},
            {"callgraph", 'c', "", "each function between its callers and its callees"},
            {"tree", 0, "[callers]",
             "the tree of calls, from the roots or, with 'callers', from the leaves"},
            {"timeline", 0, "", "the load over time of each process, or of what --group-by names"},
            {"threads", 0, "",
             "each thread's running, runnable and blocked time, and its longest waits"},
            {"leaks", 0, "", "the call paths whose live memory keeps growing, after `operf --heap`",
             true},
            {"io", 0, "",
             "each disk's requests and latency, and the processes and files behind them", true},
            {"explain", 0, "IMAGE", "which files were tried for its names, and what to install"},
            {"group-by", 0, "LIST",
             "by any of process, command, thread, cpu, cgroup, application, image, symbol, cause, "
             "host, label or label:KEY; or syscall, target, device"},
            {"sql", 0, "QUERY",
             "run a SELECT on the table `profile`, which has names, and the view `stacks`"}}},
          {"Layout",
           {{"debug-info", 'g', "", "show each function's or address's file and line"},
            {"show-address", 'w', "", "show each function's address"},
            {"long-filenames", 'f', "", "show full paths"},
            {"accumulated", 'a', "", "add running totals"},
            {"global-percent", '%', "", "give indented rows their share of the whole"},
            {"merge", 'm', "LIST",
             "'lib' joins a library's samples over all applications; cpu, tid and tgid the columns "
             "of --separate"},
            {"sort", 's', "LIST", "by sample, image, app-name, symbol, debug or vma"},
            {"reverse-sort", 'r', "", "reverse the order"},
            {"no-header", 'n', "", "print the rows alone"},
            {"no-inline", 0, "", "leave inlined functions out of call paths, which is quicker"},
            {"no-source", 0, "", "leave source text out of an HTML page, for sharing"},
            {"inverted", 0, "", "start a flame graph or folded stacks from the leaves"},
            {"format", 0, "FORMAT",
             "text, json, csv, html, flamegraph (.svg), folded, pprof (.pb.gz), callgrind, or "
             "sqlite for the tables of --sql"},
            {"output-file", 'o', "FILE", "write there; a known extension picks the format"},
            {"open", 0, "",
             "write the page and open it in a browser; without a display, print its path"},
            {"search-dirs", 0, "DIRS", "look here for the source text of --lines"},
            {"base-dirs", 0, "PREFIXES", "take these off source paths before searching"},
            {"xml", 'X', "", "refused: there is no XML, and --format=json has the same rows"}}}};
}

Layout read_layout(const Arguments& arguments) {
  Layout layout{.format = read_format(arguments),
                .output_file = arguments.value("output-file"),
                .reverse = arguments.has("reverse-sort"),
                .has_threshold = arguments.has("threshold"),
                .with_source = !arguments.has("no-source"),
                .command_line = arguments.command_line(),
                .header = !arguments.has("no-header"),
                .full_paths = arguments.has("long-filenames"),
                .addresses = arguments.has("show-address") || arguments.has("details"),
                .source_lines = arguments.has("debug-info"),
                .accumulated = arguments.has("accumulated"),
                .global_percent = arguments.has("global-percent")};
  layout.own_code = arguments.has("own-code");
  layout.opens = arguments.has("open");
  layout.presentation =
      read_presentation(arguments, layout.format == Format::kText, !layout.output_file);
  check_output(arguments, layout);
  check_tables(arguments, layout);
  read_view(arguments, layout);
  layout.without_inlined |= arguments.has("sql") && arguments.has("no-inline");
  layout.may_be_separated = is_oprofiles(arguments, layout) && !layout.is_for_converters();
  for (const std::string& name : arguments.list("sort")) {
    layout.sort_keys.push_back(choose<SortKey>(name, "--sort",
                                               {{"sample", SortKey::kSamples},
                                                {"image", SortKey::kImage},
                                                {"app-name", SortKey::kApplication},
                                                {"symbol", SortKey::kSymbol},
                                                {"debug", SortKey::kSource},
                                                {"vma", SortKey::kAddress}}));
  }
  layout.source_lines |= layout.grouping.function && layout.format == Format::kText &&
                         std::ranges::count(layout.sort_keys, SortKey::kSource) > 0;
  return layout;
}

}  // namespace opsample
