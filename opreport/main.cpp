#include <unistd.h>

#include <filesystem>

#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/cli/progress.h"
#include "libsample/profile/operations.h"
#include "libsample/profile/waits.h"
#include "libsample/query/separation.h"
#include "libsample/render/caveats.h"
#include "libsample/render/labels.h"
#include "libsample/terminal/cost_columns.h"
#include "opreport/browser.h"
#include "opreport/call_reports.h"
#include "opreport/diff/diff_report.h"
#include "opreport/html/page_report.h"
#include "opreport/sql/sql_report.h"
#include "opreport/text/explain.h"
#include "opreport/text/leaks_report.h"
#include "opreport/text/operation_rows.h"
#include "opreport/text/program_path.h"
#include "opreport/text/threads_report.h"
#include "opreport/text/timeline.h"

namespace opsample {
namespace {

Syntax syntax() {
  Syntax syntax{.program = "opreport",
                .usage = "[OPTION]... [IMAGE]... [session:NAME] [TAG:VALUE]...",
                .summary = "Show where the samples of a session fell.",
                .groups = layout_options(),
                .examples = {{"-l", "the hottest functions"},
                             {"--own-code --lines", "your lines, with all that they cause"},
                             {"--tree", "who calls what"},
                             {"--diff -l", "what changed since the run before"},
                             {"-o profile.html", "everything, in one page"}}};
  syntax.groups.push_back(presentation_options());
  syntax.groups.push_back(comparison_options());
  syntax.groups.push_back(selection_options());
  syntax.groups.push_back(fleet_options());
  syntax.groups.push_back(path_options());
  syntax.groups.push_back(file_options());
  syntax.groups.push_back(ignored_report_options());
  return syntax;
}

Rendered render_view(const Profile& profile, const Layout& layout, double threshold,
                     SourceFiles& sources) {
  if (layout.view == View::kTimeline) return timeline_report(profile, layout, threshold);
  if (layout.view == View::kThreads) return threads_report(profile, layout, threshold);
  if (layout.view == View::kLeaks) return leaks_report(profile, layout, threshold);
  if (layout.view == View::kSyscalls) return syscalls_report(profile, layout, threshold);
  if (layout.view == View::kDisks) return io_report(profile, layout, threshold);
  if (layout.view == View::kTree) return tree_report(profile, layout, threshold);
  if (layout.view == View::kCallGraph)
    return call_graph_report(profile, layout, threshold, sources);
  return table_report(profile, layout, threshold, sources);
}

// Idle threads would otherwise top every list of waits.
Rendered render_work_first(const Profile& profile, Layout layout, double threshold,
                           SourceFiles& sources) {
  layout.work_first = layout.presentation.is_terminal && profile.columns.front().has_waits() &&
                      layout.sort_keys.empty() && !layout.reverse &&
                      layout.view != View::kTimeline && layout.view != View::kThreads;
  if (!layout.work_first) return render_view(profile, layout, threshold, sources);
  Rendered view = render_view(with_work_first(profile), layout, threshold, sources);
  view.shown.erase(view.shown.begin());
  const char* key = profile.columns.front().row.kind == EventKind::kWaits
                        ? "held up: waiting for a lock, a disk or a CPU"
                        : "at work: on a CPU, or waiting for a lock, a disk or a CPU";
  if (layout.header) view.body.insert(0, layout.presentation.paragraph(key, Ink::kFaint));
  return view;
}

void notice_single_event(std::size_t events, const EventRow& first, const Layout& layout,
                         Presenter& presenter) {
  const bool holds_one = layout.format == Format::kFolded || layout.format == Format::kFlameGraph ||
                         (layout.view == View::kTimeline && layout.format == Format::kText);
  if (events > 1 && holds_one && first.kind != EventKind::kWallClock)
    presenter.hint({fmt::format("this format holds one event, here {}; event:NAME picks another",
                                first.name)});
}

std::string render(const Profile& profile, const Layout& layout, double threshold,
                   SourceFiles& sources, Presenter& presenter) {
  notice_single_event(profile.columns.size(), profile.columns.front().row, layout, presenter);
  switch (layout.format) {
    case Format::kFolded: return folded_stacks(profile, layout);
    case Format::kFlameGraph: return flame_graph(profile, layout, threshold);
    case Format::kPprof: return pprof_profile(profile);
    case Format::kCallgrind: return callgrind_profile(profile);
    default: break;
  }
  const Rendered view = render_work_first(profile, layout, threshold, sources);
  presenter.hint(view.hints);
  if (layout.format != Format::kText || !layout.header) return view.body;
  if (layout.presentation.is_terminal)
    return terminal_header(profile, view.shown, layout.presentation) + view.body;
  std::string header;
  for (const std::string& line : header_lines(profile, view.shown)) header += line + "\n";
  return header + view.body;
}

void output(const Layout& layout, const std::string& text, Presenter& presenter) {
  if (!layout.output_file && !layout.opens) return presenter.show(text);
  presenter.tell();
  if (layout.output_file) write_file(*layout.output_file, text);
  if (layout.opens) {
    open_in_browser(
        layout.output_file
            ? *layout.output_file
            : write_temporary_page(text, layout.format == Format::kHtml ? ".html" : ".svg"));
  }
}

// A page has all the frames, and a switch for the user's own.
std::optional<std::string> leave_own_code_to_the_page(ReportRequest& request,
                                                      const Layout& layout) {
  return layout.format == Format::kHtml ? std::exchange(request.own_code, std::nullopt)
                                        : std::nullopt;
}

// Pictures show scripts unless they are told otherwise.
void choose_frames(ReportRequest& request, const Layout& layout) {
  if (!request.frames && (layout.format == Format::kHtml || layout.format == Format::kFlameGraph))
    request.frames = ShownFrames::kMixed;
}

void prepare_for_leaks(ReportRequest& request) {
  for (const std::string& event : request.selection.events) {
    if (lower_case(event) != kHeapLive)
      throw UsageError("--leaks is about heap-live; for {}, give --lines in its place", event);
  }
  select_live_heap(request.selection);
  // Otherwise a leak would have a row, and a verdict, for each depth of the recursion above it.
  request.edits.fold_recursion = true;
}

// That nothing is live is an answer. But a mistyped selection must not pass for it.
void check_leaks_selection(Profile& profile) {
  tell_of_missing_images(profile, profile.entries.empty());
  if (profile.entries.empty() && profile.columns.front().stored > 0)
    profile.notices.emplace_back(
        "warning: the selection leaves out every live block; `opreport --leaks` alone judges them "
        "all");
}

void select_operations(Selection& selection, const Layout& layout) {
  if (!layout.is_of_operations) return;
  selection.events = {std::string(layout.grouping.is_of_disks ? kDiskRequests : kSyscalls)};
}

std::string render(const DiffReport& report) {
  switch (report.layout().format) {
    case Format::kText: return diff_text(report);
    case Format::kFlameGraph: return diff_flame_graph(report);
    case Format::kFolded: return diff_folded_stacks(report);
    default: return diff_data(report);
  }
}

int compare(ComparisonRequest request, const Layout& layout, Presenter& presenter) {
  leave_own_code_to_the_page(request.old_side, layout);
  const auto own_code = leave_own_code_to_the_page(request.new_side, layout);
  select_operations(request.old_side.selection, layout);
  select_operations(request.new_side.selection, layout);
  choose_frames(request.old_side, layout);
  choose_frames(request.new_side, layout);
  SourceFiles sources(request.new_side.sources);
  const OpenedComparison opened =
      open_comparison(request, layout.detail(), layout.names(), layout.shown_names(), sources);
  const Comparison& comparison = opened.comparison;
  if (layout.format != Format::kHtml) require_stacks(comparison, layout.detail());
  const DiffReport report = with_progress(
      "comparing", [&] { return make_diff_report(request, comparison, layout, sources); });
  notice_single_event(comparison.events().size(), comparison.row_of(comparison.events().front()),
                      layout, presenter);
  const std::string text = with_progress("making the report", [&] {
    if (layout.format != Format::kHtml) return render(report);
    return page_report(opened, request, {layout, own_code}, sources, presenter);
  });
  if (layout.shows_lines() || layout.format == Format::kHtml) presenter.caveat(sources.warnings());
  presenter.caveat(opened.caveats);
  if (layout.view == View::kImages && layout.format == Format::kText)
    presenter.hint({"-l compares the functions, --lines the lines, and --tree the calls"});
  output(layout, text, presenter);
  return exit_status_of(report);
}

void report(ReportRequest request, const Layout& layout, const Separation& separation,
            Presenter& presenter) {
  const auto own_code = leave_own_code_to_the_page(request, layout);
  choose_frames(request, layout);
  if (layout.view == View::kLeaks) prepare_for_leaks(request);
  select_operations(request.selection, layout);
  KeptSymbols symbols;
  if (layout.format == Format::kHtml) request.naming.kept = &symbols;
  Profile profile = open_profile(request, separation.widen(layout.detail()), layout.names());
  if (!layout.is_export()) require_stacks(profile, layout.detail());
  if (layout.view == View::kLeaks) {
    check_leaks_selection(profile);
    move_to_paths(profile);
  }
  SourceFiles sources(request.sources);
  const std::vector<std::string> doubts = caveats(profile, layout.shown_names());
  separation.apply(profile);
  const std::string text = with_progress("making the report", [&] {
    return layout.format == Format::kHtml
               ? page_report(profile, doubts, request, {layout, own_code}, sources, presenter)
               : render(profile, layout, request.threshold, sources, presenter);
  });
  const Selection& selection = request.selection;
  if (layout.view == View::kThreads &&
      (!selection.cpus.empty() || selection.needs_names() || request.edits.needs_stacks() ||
       selection.kernel != selection.user))
    presenter.caveat(
        {"running time is measured for whole threads, so only their waits are selected by CPU and "
         "by code"});
  if (!selection.causes.empty() && !request.wall_clock && profile.columns.size() > 1 &&
      layout.view != View::kThreads)
    presenter.hint(
        {"--cause selects among the waits; --off-cpu shows only those, the longest first"});
  presenter.caveat(sources.warnings());
  presenter.caveat(doubts);
  output(layout, text, presenter);
}

void protect_sessions(const ReportRequest& request, const Layout& layout) {
  std::error_code ignored;
  for (const std::string& session : request.session_files) {
    if (layout.output_file && std::filesystem::equivalent(session, *layout.output_file, ignored))
      throw UsageError("{} is the session itself; give -o another file", *layout.output_file);
  }
}

int run(const Arguments& arguments) {
  const Layout layout = read_layout(arguments);
  if (!layout.output_file && !layout.opens && ::isatty(STDOUT_FILENO) != 0) {
    if (layout.format == Format::kPprof)
      throw UsageError("a pprof profile is not text; give -o profile.pb.gz");
    if (layout.format == Format::kHtml)
      throw UsageError("a page is for a browser; give -o profile.html, or --open");
  }
  if (layout.grouping.cpu && arguments.has("fleet"))
    throw UsageError("a fleet's samples have no CPUs; group by host, or read the host's session");
  Presenter presenter(layout.presentation);
  const auto image = arguments.value("explain");
  if (auto comparison = read_comparison(arguments)) {
    if (image) throw UsageError("--explain is about one session; leave out the comparison");
    if (arguments.has("sql") || layout.format == Format::kSqlite)
      throw UsageError(
          "the tables hold no comparison; write each side with --format=sqlite, and attach both");
    for (ReportRequest* side : {&comparison->old_side, &comparison->new_side}) {
      protect_sessions(*side, layout);
      side->naming.inlined = !layout.without_inlined;
    }
    return compare(*comparison, layout_for_comparison(layout, *comparison), presenter);
  }
  ReportRequest request = read_report_request(arguments, arguments.operands());
  protect_sessions(request, layout);
  request.naming.inlined = !layout.without_inlined;
  if (image) {
    output(layout, explain_image(*image, request, layout.presentation), presenter);
  } else if (const auto sql = arguments.value("sql")) {
    output(layout, sql_report(*sql, request, layout, presenter), presenter);
  } else if (layout.format == Format::kSqlite) {
    export_named_tables(request, layout.output_file.value_or(""));
  } else {
    report(request, layout,
           layout.may_be_separated ? Separation(request.session_files, arguments) : Separation(),
           presenter);
  }
  return 0;
}

}  // namespace
}  // namespace opsample

int main(int argc, char** argv) {
  return opsample::run_program(argc, argv, opsample::syntax(), opsample::run);
}
