#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "libsample/base/child.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/cli/output_format.h"
#include "libsample/cli/program.h"
#include "libsample/control/installed_programs.h"
#include "libsample/record/recording.h"
#include "libsample/record/recording_options.h"
#include "libsample/record/runtime_flags.h"
#include "libsample/record/source_keeper.h"
#include "libsample/store/session_paths.h"
#include "opctl/operf/remote_recording.h"

namespace opsample {
namespace {

RecordingOptions recording_options() {
  return with_common_options(
      {.targets = {{"system-wide", 's', "", "every process; with a COMMAND, until that ends"},
                   {"duration", 0, "TIME", "stop after this long, such as 10s"},
                   {"as-user", 0, "", "under sudo, run the command as the user who ran sudo"},
                   {"per-task", 0, "",
                    "attach the events to the command even where whole CPUs may be sampled"},
                   {"pid", 'p', "LIST", "these processes, and the children that they start"}},
       .measures = {{"event", 0, "LIST",
                     "NAME[:COUNT[:UNITMASK[:KERNEL[:USER]]]], NAME:u or NAME:k (cycles, or "
                     "cpu-clock where there are no counters)"},
                    other_spelling({"events", 'e', "LIST"}, "event")},
       .stacks = {{"callgraph", 'g', "[DEPTH]", "record call stacks, of at most this many frames"},
                  kRuntimeFlagsOption,
                  {"vmlinux", 'k', "FILE",
                   "the kernel's ELF file; without it, names come from kallsyms"}},
       .session = {{"session-dir", 'd', "DIR",
                    "the session folder (else $OPSAMPLE_SESSION_DIR, else ./oprofile_data)"},
                   {"append", 'a', "", "add to the session; otherwise it becomes 'previous'"}}});
}

OptionGroup result_options() {
  return {"Showing the result",
          {{"output-file", 'o', "FILE",
            "record call stacks, and write a page (.html) or a flame graph (.svg)", true},
           {"html", 0, "FILE", "the same for a page, with any name"},
           {"flamegraph", 0, "FILE", "the same for a flame graph"},
           {"open", 0, "",
            "write the page and open it in a browser; without a display, print its path", true},
           {"search-dirs", 0, "DIRS", "also look here for the page's source text", true},
           {"no-source", 0, "", "leave source text out of the page, for sharing", true},
           {"separate-cpu", 'c', "", "give text reports a column for each CPU"},
           {"separate-thread", 't', "", "or for each thread"}}};
}

Syntax syntax() {
  const RecordingOptions options = recording_options();
  return {
      .program = "operf",
      .usage = "[OPTION]... [COMMAND [ARGUMENT]...]",
      .summary =
          "Record one session: of a command and its children, of running processes, or "
          "of the whole system.",
      .groups = {{"What to profile", options.targets},
                 {"What to measure", options.measures},
                 {"Stacks and names", options.stacks},
                 {"The session", options.session},
                 result_options(),
                 {"On another machine",
                  {{"ssh", 0, "HOST", "record on [USER@]HOST, and leave the session here", true},
                   {"release", 0, "FILE",
                    "the release tarball to copy there, or a folder of them "
                    "(~/.local/share/opsample/releases, if the host has no operf)",
                    true}}},
                 ignored_options({{"lazy-conversion", 'l'}, {"verbose", 'V', "LIST"}})},
      .takes_command = true,
      .examples = {{"-g ./program", "record it, with call stacks"},
                   {"--pid=1234 --duration=10s", "record a running process"},
                   {"--off-cpu ./program", "its waits too"},
                   {"--heap ./program", "its allocations too"},
                   {"--ssh=root@board /usr/bin/program", "record on another machine"}}};
}

// The file for "html" or "flamegraph", which are both options and opreport's formats.
std::optional<std::string> drawn_file(const Arguments& arguments, std::string_view format) {
  const auto file = arguments.value("output-file");
  if (!file || arguments.has(format)) return arguments.value(format);
  const auto implied = format_of_file(*file);
  if (implied != "html" && implied != "flamegraph") {
    throw UsageError(
        "-o writes a page (.html) or a flame graph (.svg), not '{}'; the samples go to a folder, "
        "which --session-dir names",
        *file);
  }
  return implied == format ? file : std::nullopt;
}

bool draws(const Arguments& arguments) {
  return drawn_file(arguments, "flamegraph") || drawn_file(arguments, "html") ||
         arguments.has("open");
}

Recording read_recording(const Arguments& arguments) {
  Recording recording{
      .directory =
          chosen_directory(arguments.value("session-dir")).value_or(std::string(kLocalDirectory)),
      .command = arguments.operands(),
      .append = arguments.has("append"),
      .per_task = arguments.has("per-task"),
      .as_sudo_user = arguments.has("as-user"),
      .adds_runtime_flags = wants_runtime_flags(arguments)};
  if (!recording.command.empty() && parse_unsigned(recording.command.front()) &&
      !find_program(recording.command.front()) &&
      (arguments.has("separate-cpu") || arguments.has("separate-thread"))) {
    throw UsageError("-c and -t take no value here; for perf's, give -e EVENT:{0} or --tid={0}",
                     recording.command.front());
  }
  Settings& settings = recording.settings;
  apply_settings(arguments, settings);
  warn_of_settings(arguments);
  if (draws(arguments) && settings.callgraph == 0) settings.callgraph = kDeepestStack;
  if (const auto time = arguments.value("duration")) {
    recording.duration = parse_duration(*time, "--duration");
  }

  const bool has_tasks = !settings.pids.empty() || !settings.tids.empty();
  const bool system_wide = arguments.has("system-wide");
  if (has_tasks && system_wide) throw UsageError("give --system-wide or --pid and --tid, not both");
  if (!has_tasks && !system_wide && settings.cpus.empty() && recording.command.empty()) {
    throw UsageError("say what to profile: `operf COMMAND`, --pid, --tid, --cpu or --system-wide");
  }
  recording.follows_command = !has_tasks && !system_wide;
  return recording;
}

// The options are checked there, where the processes, CPUs and files are that they name.
RemoteRecording read_remote_recording(const Arguments& arguments, Recording& local) {
  if (arguments.has("append"))
    throw UsageError(
        "--append can't add another machine's run; give it a --session-dir of its own");
  if (arguments.has("group"))
    throw UsageError("--group is not for --ssh; share the session afterwards with `opctl --group`");
  local.directory =
      chosen_directory(arguments.value("session-dir")).value_or(std::string(kLocalDirectory));
  // These decide what is drawn and suggested here afterwards.
  for (const char* key : {"off-cpu", "syscalls", "io", "heap", "callgraph"}) {
    if (const auto value = arguments.value(key)) local.settings.set(key, *value);
  }
  RemoteRecording remote{
      arguments.value("ssh").value_or(""), local.directory, {}, arguments.value("release")};
  if (draws(arguments) && !arguments.has("callgraph")) remote.arguments.emplace_back("--callgraph");
  const std::set<std::string> used_here{"ssh",  "release",     "session-dir", "flamegraph", "html",
                                        "open", "search-dirs", "no-source",   "output-file"};
  for (const auto& [name, value, position] : arguments.options()) {
    if (!used_here.contains(name))
      remote.arguments.push_back(fmt::format("--{}{}{}", name, value.empty() ? "" : "=", value));
  }
  remote.arguments.emplace_back("--");
  std::ranges::copy(arguments.operands(), std::back_inserter(remote.arguments));
  return remote;
}

std::string opreport_for(std::string_view option) {
  if (const auto path = find_sibling("opreport")) return *path;
  throw Error(
      "--{} needs opreport, which is not installed here; record with -g, and draw the session "
      "elsewhere",
      option);
}

struct Drawing {
  std::string file;  // empty if opreport is to open it
  std::vector<std::string> command;
};

void add_page_options(const Arguments& arguments, std::vector<std::string>& command) {
  for (const std::string& folder : arguments.list("search-dirs")) {
    if (!open_directory(folder))
      throw errno_error("--search-dirs takes folders, and cannot use {}", folder);
  }
  for (const std::string& folders : arguments.values("search-dirs"))
    command.push_back("--search-dirs=" + folders);
  if (arguments.has("no-source")) command.emplace_back("--no-source");
}

// Whatever can go wrong with the files is found before the recording rather than after it.
std::vector<Drawing> read_drawings(const Arguments& arguments, const Recording& recording) {
  std::vector<Drawing> drawings;
  for (const std::string format : {"flamegraph", "html"}) {
    const auto file = drawn_file(arguments, format);
    if (!file) continue;
    const std::string option = arguments.has(format) ? format : "output-file";
    const std::filesystem::path folder =
        std::filesystem::absolute(file->empty() ? "?" : *file).parent_path();
    if (file->empty() || open_directory(*file) || ::access(folder.c_str(), W_OK) != 0)
      throw UsageError("--{} takes a file to write, in a folder that you can write in, not '{}'",
                       option, *file);
    drawings.push_back({*file,
                        {opreport_for(option), "--format=" + format, "--output-file=" + *file,
                         "--session-dir=" + recording.directory}});
    if (recording.settings.off_cpu && format == "flamegraph")
      drawings.back().command.emplace_back("--wall");
  }
  const bool opens = arguments.has("open");
  if (opens && drawings.empty())
    drawings.push_back({"", {opreport_for("open"), "--session-dir=" + recording.directory}});
  if (drawn_file(arguments, "html") || (opens && !drawn_file(arguments, "flamegraph"))) {
    add_page_options(arguments, drawings.back().command);
  } else if (arguments.has("search-dirs") || arguments.has("no-source")) {
    throw UsageError(
        "--search-dirs and --no-source are for a page; give -o FILE.html or --open too");
  }
  if (opens) {
    drawings.back().file.clear();
    drawings.back().command.emplace_back("--open");
  }
  return drawings;
}

void suggest_reports(const Arguments& arguments, const Recording& recording, bool has_allocations) {
  const std::string option =
      arguments.has("session-dir") ? " --session-dir=" + shell_word(recording.directory) : "";
  if (has_allocations) {
    return notice(
        fmt::format("next, `opreport --leaks{0}` shows what keeps growing, and `opreport --lines "
                    "--own-code --event=heap-peak{0}` the lines that held the most",
                    option));
  }
  if (recording.settings.syscalls || recording.settings.io) {
    return notice(fmt::format(
        "next, `opreport --syscalls{0}` lists the calls, {1}and `opreport --syscalls --own-code "
        "--lines{0}` who made them",
        option, recording.settings.io ? fmt::format("`opreport --io{}` the disks, ", option) : ""));
  }
  if (recording.settings.off_cpu) {
    return notice(
        fmt::format("next, `opreport --threads{0}` shows what each thread waited for, and "
                    "`opreport --wall -l{0}` the functions",
                    option));
  }
  notice(fmt::format(
      "next, `opreport -l{0}` lists the functions, {1}and `opannotate -s{0}` the lines", option,
      recording.settings.callgraph > 0 ? fmt::format("`opreport --tree{0}` the calls, `opreport "
                                                     "--own-code{0}` what your own code causes, ",
                                                     option)
                                       : ""));
}

int run(const Arguments& arguments) {
  Recording recording;
  std::optional<RemoteRecording> remote;
  if (arguments.has("ssh")) {
    remote = read_remote_recording(arguments, recording);
  } else if (arguments.has("release")) {
    throw UsageError("--release is what --ssh copies to another machine; give --ssh=HOST too");
  } else {
    recording = read_recording(arguments);
  }
  recording.is_remote = environment(kRemoteVariable).has_value();
  ::unsetenv(kRemoteVariable);  // NOLINT(concurrency-mt-unsafe): there is one thread yet
  const std::vector<Drawing> drawings = read_drawings(arguments, recording);
  RecordingResult result = remote ? record_remotely(*remote) : record(recording);
  if (!result.was_recorded) return result.status;
  result.has_allocations |= remote && recording.settings.heap != 0;
  // Sources are copied in the background. After a command, wait a little for that, since the user
  // may edit them next.
  const std::chrono::milliseconds patience(recording.follows_command ? 500 : 0);
  if (recording.settings.sources && result.has_own_code)
    keep_sources_of(session_path(recording.directory, kCurrentSession), patience);
  if (!drawings.empty() && !result.has_samples && !recording.settings.off_cpu) {
    notice("error: there are no samples to draw; record for longer, or at a higher --frequency");
    return result.status != 0 ? result.status : kExitFailure;
  }
  for (const Drawing& drawing : drawings) {
    Child report(drawing.command);
    if (report.start() != 0 || report.wait().status != 0)
      return result.status != 0 ? result.status : kExitFailure;
    if (!drawing.file.empty()) notice(fmt::format("open {} in a browser", drawing.file));
  }
  if (drawings.empty() && !recording.is_remote &&
      (result.has_samples || recording.settings.off_cpu))
    suggest_reports(arguments, recording, result.has_allocations);
  return result.status;
}

}  // namespace
}  // namespace opsample

int main(int argc, char** argv) {
  return opsample::run_program(argc, argv, opsample::syntax(), opsample::run);
}
