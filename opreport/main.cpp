#include <unistd.h>

#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/report/caveats.h"
#include "libsample/report/labels.h"
#include "opreport/call_reports.h"
#include "opreport/explain.h"

namespace opsample {
namespace {

Syntax syntax() {
  Syntax syntax{.program = "opreport",
                .usage = "[OPTION]... [IMAGE]... [session:NAME] [TAG:VALUE]...",
                .summary = "Show where the samples of a session fell.",
                .groups = layout_options()};
  syntax.groups.push_back(selection_options());
  syntax.groups.push_back(path_options());
  syntax.groups.push_back(file_options());
  return syntax;
}

Rendered render_view(const Profile& profile, const Layout& layout, double threshold,
                     SourceFiles& sources) {
  if (layout.view == View::kTree) return tree_report(profile, layout, threshold);
  if (layout.view == View::kCallGraph)
    return call_graph_report(profile, layout, threshold, sources);
  const FlatReport report = make_flat_report(profile, layout, threshold, sources);
  if (layout.format != Format::kText) return {data_text(report), report.shown};
  return {layout.view == View::kImages ? images_text(report) : columns_text(report), report.shown};
}

std::string render(const Profile& profile, const Layout& layout, double threshold,
                   SourceFiles& sources) {
  if (profile.events.size() > 1 &&
      (layout.format == Format::kFolded || layout.format == Format::kFlameGraph)) {
    notice(fmt::format("this format holds one event, here {}; event:NAME picks another",
                       profile.events.front().row.name));
  }
  switch (layout.format) {
    case Format::kFolded: return folded_stacks(profile, layout);
    case Format::kFlameGraph: return flame_graph(profile, layout, threshold);
    case Format::kPprof: return pprof_profile(profile);
    case Format::kCallgrind: return callgrind_profile(profile);
    default: break;
  }
  const Rendered view = render_view(profile, layout, threshold, sources);
  std::string header;
  if (layout.format == Format::kText && layout.header) {
    for (const std::string& line : header_lines(profile, view.shown)) header += line + "\n";
  }
  return header + view.body;
}

int run(const Arguments& arguments) {
  const Layout layout = read_layout(arguments);
  if (layout.format == Format::kPprof && !layout.output_file && ::isatty(STDOUT_FILENO) != 0) {
    throw UsageError("a pprof profile is not text; give -o profile.pb.gz");
  }
  const ReportRequest request = read_report_request(arguments);
  const auto output = [&](const std::string& text) {
    layout.output_file ? write_file(*layout.output_file, text) : print(text);
    return 0;
  };
  if (const auto image = arguments.value("explain")) return output(explain_image(*image, request));

  const Profile profile = open_profile(request, layout.detail(), layout.names());
  if (!layout.is_export()) require_stacks(profile, layout.detail());
  SourceFiles sources(request.sources);
  const std::string text = render(profile, layout, request.threshold, sources);
  // Where DWARF is read only for inlined functions, its absence is not worth a word.
  notices(caveats(
      profile, layout.shows_lines() ? Names::kLines : std::min(layout.names(), Names::kFunctions)));
  notices(sources.warnings());
  return output(text);
}

}  // namespace
}  // namespace opsample

int main(int argc, char** argv) {
  return opsample::run_program(argc, argv, opsample::syntax(), opsample::run);
}
