#include "libsample/archive/archive.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/cli/progress.h"
#include "libsample/query/open_profile.h"

namespace opsample {
namespace {

Syntax syntax() {
  return {
      .program = "oparchive",
      .usage = "-o DIR [OPTION]... [IMAGE]... [session:NAME]",
      .summary =
          "Pack a session with its images, debug files and sampled sources, to be read anywhere.",
      .groups = {{"Archive",
                  {{"output-directory", 'o', "DIR", "the folder to make"},
                   {"output-dir", 0, "DIR", "the same, as opannotate spells it"},
                   {"list-files", 'l', "", "only list the files that would be packed"},
                   {"no-source", 0, "", "leave source files out"},
                   {"search-dirs", 'd', "DIRS", "also look here for sources"},
                   {"base-dirs", 'b', "PREFIXES", "take these off source paths before searching"}}},
                 selection_options(),
                 file_options(),
                 ignored_report_options()}};
}

int run(const Arguments& arguments) {
  const std::string folder =
      arguments.value("output-directory").value_or(arguments.value("output-dir").value_or(""));
  if (folder.empty() && !arguments.has("list-files"))
    throw UsageError("say where to put the archive: -o DIR");
  if (arguments.has("threshold"))
    throw UsageError(
        "an archive holds every sampled image; name the ones to pack in place of --threshold");
  if (arguments.has("since") || arguments.has("until"))
    throw UsageError("an archive holds the whole session; select the time when you read it");
  ReportRequest request = read_report_request(arguments, arguments.operands());
  request.selection.idle = true;
  const Profile profile =
      open_profile(request, {.stacks = true, .joins_processes = true}, Names::kLines);
  SourceFiles sources(request.sources);
  const ArchiveContents contents(profile, sources, !arguments.has("no-source"));

  notices(contents.warnings());
  notices(sources.warnings());
  if (arguments.has("list-files")) {
    for (const auto& paths : {request.session_files, contents.original_paths()}) {
      for (const std::string& path : paths) print(printable(path) + "\n");
    }
    return 0;
  }
  const std::uint64_t size =
      with_progress("copying", [&] { return contents.write(folder, request.session_files); });
  notice(fmt::format("packed {}; read it anywhere with `opreport -l {}`", format_size(size),
                     shell_word("archive:" + folder)));
  return 0;
}

}  // namespace
}  // namespace opsample

int main(int argc, char** argv) {
  return opsample::run_program(argc, argv, opsample::syntax(), opsample::run);
}
