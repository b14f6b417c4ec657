#include "libsample/archive/archive.h"
#include "libsample/archive/keep_sources.h"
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
                  {{"output-dir", 0, "DIR", "the folder to make"},
                   other_spelling({"output-directory", 'o', "DIR"}, "output-dir"),
                   {"list-files", 'l', "", "only list the files that would be packed"},
                   {"no-source", 0, "", "leave source files out"},
                   {"command-lines", 0, "",
                    "leave the processes' arguments in; they may hold secrets"},
                   {"keep-sources", 0, "",
                    "make no archive, but keep the sampled sources in the session's own folder"},
                   {"search-dirs", 'd', "DIRS", "also look here for sources"},
                   {"base-dirs", 'b', "PREFIXES", "take these off source paths before searching"}}},
                 selection_options(),
                 file_options(),
                 ignored_report_options()},
      .examples = {{"-o packed", "then `opreport archive:packed`"},
                   {"-o packed --no-source ./program", "one program, without its sources"}}};
}

int keep_sources_in_place(const Arguments& arguments) {
  ReportRequest request = read_report_request(arguments, arguments.operands());
  request.naming.skips_system_code = true;
  request.frames = ShownFrames::kMixed;
  for (const std::string& session : std::exchange(request.session_files, {})) {
    request.session_files = {session};
    const Profile profile =
        open_profile(request, {.stacks = true, .joins_processes = true}, Names::kLines);
    SourceFiles sources(request.sources);
    const KeptCount count = keep_sources(profile, session, sources);
    std::string text = fmt::format("kept {} of {}", counted(count.kept, "source file"), session);
    for (const auto& [files, why] :
         {std::pair(count.edited, "newer than their programs"),
          {count.too_private, "that not every reader of the session may read"},
          {count.too_large, "past the limit on size"}}) {
      if (files > 0) text += fmt::format("; left out {} {}", files, why);
    }
    notice(text);
  }
  return 0;
}

int run(const Arguments& arguments) {
  const std::string folder = arguments.value("output-dir").value_or("");
  if (arguments.has("keep-sources")) {
    if (!folder.empty())
      throw UsageError("--keep-sources makes no archive; an archive has its sources anyway");
    return keep_sources_in_place(arguments);
  }
  if (folder.empty() && !arguments.has("list-files"))
    throw UsageError("say where to put the archive: -o DIR");
  if (arguments.has("threshold"))
    throw UsageError(
        "an archive holds every sampled image; name the ones to pack in place of --threshold");
  if (arguments.has("since") || arguments.has("until"))
    throw UsageError("an archive holds the whole session; select the time when you read it");
  ReportRequest request = read_report_request(arguments, arguments.operands());
  request.selection.idle = true;
  request.frames =
      ShownFrames::kMixed;  // which names the scripts too, and the runtime all the same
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
  const std::uint64_t size = with_progress("copying", [&] {
    return contents.write(folder, request.session_files, arguments.has("command-lines"));
  });
  notice(fmt::format("packed {}; read it anywhere with `opreport -l {}`", format_size(size),
                     shell_word("archive:" + folder)));
  return 0;
}

}  // namespace
}  // namespace opsample

int main(int argc, char** argv) {
  return opsample::run_program(argc, argv, opsample::syntax(), opsample::run);
}
