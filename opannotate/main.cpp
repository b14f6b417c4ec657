#include "libsample/cli/program.h"
#include "libsample/query/separation.h"
#include "libsample/render/caveats.h"
#include "opannotate/assembly_report.h"
#include "opannotate/compared_source.h"
#include "opannotate/source_report.h"

namespace opsample {
namespace {

Syntax syntax() {
  return {.program = "opannotate",
          .usage = "-s|-a [OPTION]... [IMAGE]... [session:NAME] [TAG:VALUE]...",
          .summary = "Print source code or instructions with the samples of each line.",
          .groups = {listing_options(), presentation_options(), comparison_options(),
                     selection_options(), fleet_options(), path_options(), file_options(),
                     ignored_report_options()},
          .examples = {{"-s --context=2 ./program", "the hot lines, with their neighbours"},
                       {"-s --own-code", "with what each line causes in libraries"},
                       {"-a -i parse ./program", "one function's instructions"}}};
}

int run(const Arguments& arguments) {
  AnnotateOptions options = read_annotate_options(arguments);
  Presenter presenter(options.presentation);
  if (const auto comparison = read_comparison(arguments)) {
    options.threshold = comparison->new_side.threshold;
    return report_compared_source(*comparison, options, presenter);
  }
  const ReportRequest request = read_report_request(arguments, arguments.operands());
  const Detail detail{.stacks = options.style.inclusive, .joins_processes = true};
  const Separation separation = options.format == AnnotateOptions::Format::kText
                                    ? Separation(request.session_files, arguments)
                                    : Separation();
  Profile profile = open_profile(request, separation.widen(detail), Names::kLines);
  require_stacks(profile, detail);
  // First, since they may be why there turns out to be nothing to list.
  presenter.caveat(caveats(profile, options.assembly && !options.assembly->with_source
                                        ? Names::kFunctions
                                        : Names::kLines));
  separation.apply(profile);
  options.threshold = request.threshold;
  if (options.lists_scripts_of(profile)) options.list_scripts(profile, request);
  options.style.events = profile.columns;
  options.style.total = profile.total();
  options.style.derived = derived_columns(profile);
  SourceFiles sources(request.sources);
  if (auto assembly = options.assembly) {
    assembly->threshold = request.threshold;
    assembly->demangling = request.naming.demangling;
    report_assembly(profile, *assembly, options, sources, presenter);
  } else {
    report_source(profile, options, sources, presenter);
  }

  return 0;
}

}  // namespace
}  // namespace opsample

int main(int argc, char** argv) {
  return opsample::run_program(argc, argv, opsample::syntax(), opsample::run);
}
