#include "libsample/query/report_options.h"

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/profile/waits.h"
#include "libsample/query/debuginfod.h"
#include "libsample/query/specifications.h"

namespace opsample {
namespace {

std::vector<std::string> existing_folders(const Arguments& arguments, std::string_view option) {
  std::vector<std::string> folders = arguments.list(option);
  std::vector<std::string> problems;
  std::erase_if(folders, [&](const std::string& folder) {
    if (open_directory(folder)) return false;
    problems.emplace_back(
        errno_error("--{} takes folders, and cannot use {}", option, folder).what());
    return true;
  });
  if (folders.empty() && !problems.empty()) throw Error("{}", problems.front());
  notices(problems);
  return folders;
}

}  // namespace

OptionGroup selection_options() {
  return {"Which samples",
          {{"session-dir", 0, "DIR",
            "the session folder (else $OPSAMPLE_SESSION_DIR, ./oprofile_data, your own, or "
            "/var/lib/oprofile)"},
           {"threshold", 't', "PERCENT", "leave out what has less than this share"},
           {"include-symbols", 'i', "LIST", "only these functions"},
           {"exclude-symbols", 'e', "LIST", "all but these functions"},
           {"exclude-dependent", 'x', "", "leave out applications' libraries and kernel time"},
           {"since", 0, "TIME",
            "from this time on: 10s after the start, -5m before the end, or 14:30:05"},
           {"until", 0, "TIME", "up to this time"},
           {"event", 0, "LIST", "only these events"},
           other_spelling({"events", 0, "LIST"}, "event"),
           {"image", 0, "LIST", "only these programs and libraries"},
           {"kernel", 0, "", "only the samples in the kernel"},
           {"user", 0, "", "only the samples in user space"},
           {"process", 0, "LIST", "only the processes of these names, such as 'php*'"},
           {"thread", 0, "LIST", "only the threads of these names"},
           {"exclude-thread", 0, "LIST", "all but the threads of these names"},
           {"pid", 0, "LIST", "only the processes with these ids"},
           {"tid", 0, "LIST", "only the threads with these ids"},
           {"cpu", 0, "LIST", "only these CPUs"},
           {"cgroup", 0, "LIST", "only these cgroups and those below them"},
           {"idle", 0, "", "count idle time too"},
           {"off-cpu", 0, "",
            "only the time that threads waited, in a session recorded with --off-cpu"},
           {"syscalls", 0, "", "only the time in system calls; in opreport alone, a table of them",
            true},
           {"wall", 0, "", "the time off a CPU and on it, added up"},
           {"cause", 0, "LIST",
            "only the waits for these: runnable, lock, condition, disk, network, sleep, child, "
            "other, unknown"},
           {"exclude-cause", 0, "LIST", "all but those"}}};
}

OptionGroup fleet_options() {
  return {"Many machines",
          {{"fleet", 0, "URL", "read what `opfleet push` has sent to this ClickHouse server", true},
           {"host", 0, "LIST", "only these hosts, such as 'web-*'", true},
           {"label", 0, "KEY=VALUE", "only the hosts with this label; repeat it for more", true}}};
}

Option own_code_option() {
  return {"own-code", 0, "[PATTERN]",
          "charge each sample to the innermost frame of your own code, or of what matches, and say "
          "where the cost went",
          true};
}

Option frames_option() {
  return {
      "frames", 0, "WHICH",
      "of Python, JavaScript and Java: 'script' for their frames alone, 'mixed' with the native "
      "code that they call, 'native' for the runtime's",
      true};
}

std::optional<ShownFrames> read_frames(const Arguments& arguments) {
  const auto word = arguments.value("frames");
  if (!word) return std::nullopt;
  return static_cast<ShownFrames>(choose(*word, "--frames", shown_frames_names()));
}

OptionGroup path_options() {
  return {"Call paths (a PATTERN is a regular expression for a function, source file or image)",
          {own_code_option(),
           frames_option(),
           {"focus", 0, "PATTERN", "only the samples whose stack has such a frame"},
           {"ignore", 0, "PATTERN", "all but those"},
           {"hide", 0, "PATTERN", "take such frames out; their own cost goes to their callers"},
           {"fold", 0, "LIST",
            "'recursion' joins a function's nested calls, 'templates' its instances"}}};
}

OptionGroup file_options() {
  return {
      "Finding and naming code",
      {{"image-path", 'p', "DIRS", "also look here for programs and their unstripped files"},
       {"root", 'R', "DIR", "the root of the recorded machine's file system"},
       {"debug-dirs", 0, "DIRS", "look here for debug files, in place of /usr/lib/debug"},
       {"debuginfod", 0, "[URL]", "download missing debug files and sources ($DEBUGINFOD_URLS)"},
       {"demangle", 'D', "STYLE",
        "none, normal (the default), smart for shorter C++ names, or short for no types"}}};
}

OptionGroup ignored_report_options() { return ignored_options({{"verbose", 'V', "LIST"}}); }

Naming read_naming(const Arguments& arguments, SourcePaths& sources) {
  Naming naming;
  naming.demangling =
      static_cast<Demangling>(choose(arguments.value("demangle").value_or("normal"), "--demangle",
                                     {"none", "normal", "smart", "short"}));

  SearchPaths& paths = naming.paths;
  for (const std::string& folder : existing_folders(arguments, "image-path"))
    add_image_folder(paths, folder);
  if (arguments.has("debug-dirs")) paths.debug_folders = existing_folders(arguments, "debug-dirs");
  if (const auto roots = existing_folders(arguments, "root"); !roots.empty())
    paths.root = roots.back();
  sources = {existing_folders(arguments, "search-dirs"), arguments.list("base-dirs"), paths.root};
  paths.source_folders = sources.search_folders;
  if (!sources.base_folders.empty() && sources.search_folders.empty()) {
    throw UsageError("--base-dirs needs --search-dirs, which says where the sources are now");
  }
  if (const auto urls = arguments.value("debuginfod")) {
    const auto servers = std::make_shared<Debuginfod>(*urls);
    paths.fetch_debug_file = std::bind_front(&Debuginfod::debug_file, servers);
    sources.fetch = std::bind_front(&Debuginfod::source_file, servers);
  }
  return naming;
}

ReportRequest read_report_request(const Arguments& arguments,
                                  const std::vector<std::string>& words) {
  ReportRequest request;
  request.shows_progress = true;
  Selection& selection = request.selection;
  SessionChoice sessions{.folder = arguments.value("session-dir")};
  read_specifications(arguments, words, selection, sessions);
  selection.symbols =
      split_list(join(arguments.values("include-symbols"), ","), Brackets::kHoldCommas);
  selection.excluded_symbols =
      split_list(join(arguments.values("exclude-symbols"), ","), Brackets::kHoldCommas);
  selection.by_inlined_function = arguments.has("inline");
  selection.exclude_dependent = arguments.has("exclude-dependent");
  selection.idle = arguments.has("idle");
  if (arguments.has("off-cpu")) selection.events.emplace_back(kOffCpu);
  if (arguments.has("syscalls")) selection.events.emplace_back(kSyscalls);
  request.wall_clock = arguments.has("wall");
  request.edits = {arguments.values("focus"), arguments.values("ignore"), arguments.values("hide")};
  for (const std::string& what : arguments.list("fold")) {
    (choose(what, "--fold", {"recursion", "templates"}) == 0 ? request.edits.fold_recursion
                                                             : request.edits.fold_templates) = true;
  }
  request.own_code = arguments.value("own-code");
  request.frames = read_frames(arguments);
  request.threshold = parse_percent(arguments.value("threshold").value_or("0"), "--threshold");
  request.naming = read_naming(arguments, request.sources);
  request.fleet = arguments.value("fleet");
  if (!request.fleet && !selection.labels.empty() && sessions.names.empty())
    throw UsageError("labels are those of a fleet's hosts; give --fleet=URL too");
  if (!request.fleet) {
    request.session_files = find_sessions(sessions);
  } else if (sessions.folder || sessions.archive || !sessions.names.empty()) {
    throw UsageError(
        "--fleet reads no session; select by --host, --label, --since and --until, or leave it "
        "out");
  }
  return request;
}

}  // namespace opsample
