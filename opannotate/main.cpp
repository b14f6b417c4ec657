#include <unistd.h>

#include "libsample/base/error.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/report/caveats.h"
#include "opannotate/source_report.h"

namespace opsample {
namespace {

Syntax syntax() {
  return {
      .program = "opannotate",
      .usage = "-s [OPTION]... [IMAGE]... [session:NAME] [TAG:VALUE]...",
      .summary = "Print source code with the samples of each line.",
      .groups = {{"Listings",
                  {{"source", 's', "", "annotate the source"},
                   {"context", 0, "N", "print only N lines around those with samples"},
                   {"include-file", 0, "GLOBS", "only these source files"},
                   {"exclude-file", 0, "GLOBS", "all but these source files"},
                   {"search-dirs", 'd', "DIRS", "also look here for sources"},
                   {"base-dirs", 'b', "PREFIXES", "take these off source paths before searching"},
                   {"output-dir", 'o', "DIR", "write each annotated file below this folder"},
                   {"format", 0, "FORMAT", "text, json or csv"},
                   {"merge", 'm', "LIST"}}},
                 selection_options(),
                 file_options()}};
}

AnnotateOptions read_options(const Arguments& arguments) {
  AnnotateOptions options{
      .format = static_cast<AnnotateOptions::Format>(
          choose(arguments.value("format").value_or("text"), "--format", {"text", "json", "csv"})),
      .output_folder = arguments.value("output-dir"),
      .included_files = arguments.list("include-file"),
      .excluded_files = arguments.list("exclude-file")};
  const bool is_text = options.format == AnnotateOptions::Format::kText;
  if (is_text && !arguments.has("source")) throw UsageError("say what to annotate: --source (-s)");
  if (options.output_folder && (!is_text || options.output_folder->empty())) {
    throw UsageError(
        "--output-dir takes a folder for text listings; redirect other formats with >");
  }
  if (const auto context = arguments.value("context")) {
    options.style.context =
        static_cast<std::uint32_t>(parse_count(*context, "--context", 0, 1'000'000));
  }
  options.style.to_terminal = !options.output_folder && ::isatty(STDOUT_FILENO) != 0;
  options.style.colour = !options.output_folder && wants_colour();
  options.introduction = {"Command line: " + arguments.command_line(),
                          "",
                          "Interpretation of command line:",
                          "Output annotated source file with samples",
                          options.included_files.empty() && options.excluded_files.empty()
                              ? "Output all files"
                              : "Output the selected files",
                          ""};
  return options;
}

int run(const Arguments& arguments) {
  AnnotateOptions options = read_options(arguments);
  const ReportRequest request = read_report_request(arguments);
  const Profile profile = open_profile(request, {}, Names::kLines);
  options.threshold = request.threshold;
  options.style.total = profile.total();
  SourceFiles sources(request.sources);
  report_source(profile, options, sources);
  notices(caveats(profile, Names::kLines));
  notices(sources.warnings());
  return 0;
}

}  // namespace
}  // namespace opsample

int main(int argc, char** argv) {
  return opsample::run_program(argc, argv, opsample::syntax(), opsample::run);
}
