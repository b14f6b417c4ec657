#include "libsample/base/file.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/report/caveats.h"
#include "libsample/report/labels.h"
#include "opreport/explain.h"
#include "opreport/flat_report.h"

namespace opsample {
namespace {

Syntax syntax() {
  Syntax syntax{.program = "opreport",
                .usage = "[OPTION]... [IMAGE]... [session:NAME] [TAG:VALUE]...",
                .summary = "Show where the samples of a session fell.",
                .groups = layout_options()};
  syntax.groups.push_back(selection_options());
  syntax.groups.push_back(file_options());
  return syntax;
}

std::string render(const FlatReport& report) {
  if (report.layout.format != Format::kText) return data_text(report);
  std::string text;
  if (report.layout.header) {
    for (const std::string& line : header_lines(report.profile, report.shown)) text += line + "\n";
  }
  return text + (report.layout.view == View::kImages ? images_text(report) : columns_text(report));
}

int run(const Arguments& arguments) {
  const Layout layout = read_layout(arguments);
  const ReportRequest request = read_report_request(arguments);
  const auto output = [&](const std::string& text) {
    layout.output_file ? write_file(*layout.output_file, text) : print(text);
    return 0;
  };
  if (const auto image = arguments.value("explain")) return output(explain_image(*image, request));

  const Profile profile = open_profile(request, layout.detail(), layout.names());
  SourceFiles sources(request.sources);
  const std::string text = render(make_flat_report(profile, layout, request.threshold, sources));
  notices(caveats(profile, layout.names()));
  notices(sources.warnings());
  return output(text);
}

}  // namespace
}  // namespace opsample

int main(int argc, char** argv) {
  return opsample::run_program(argc, argv, opsample::syntax(), opsample::run);
}
