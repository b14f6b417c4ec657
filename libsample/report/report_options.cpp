#include "libsample/report/report_options.h"

#include <algorithm>
#include <limits>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/waits.h"
#include "libsample/report/debuginfod.h"
#include "libsample/report/find_sessions.h"

namespace opsample {
namespace {

constexpr std::string_view kNoStacks =
    "the session has no call stacks; record with `operf -g` or `opctl --callgraph`";

bool lacks_stacks(const Profile& profile) {
  return profile.callers.empty() && !profile.entries.empty() && !wait_event(profile);
}

template <class T>
void add_numbers(std::vector<T>& numbers, std::string_view list, std::string_view what) {
  constexpr std::uint64_t kMost =
      sizeof(T) == 8 ? std::numeric_limits<std::int64_t>::max() : std::numeric_limits<int>::max();
  for (const std::string& item : split_list(list))
    numbers.push_back(static_cast<T>(parse_count(item, what, 0, kMost)));
}

template <class T>
void append(std::vector<T>& items, const std::vector<T>& more) {
  items.insert(items.end(), more.begin(), more.end());
}

ThreadState parse_cause(std::string_view word, std::string_view what) {
  if (lower_case(word) == "pipe") return ThreadState::kNetwork;
  return static_cast<ThreadState>(
      1 + choose(word, what, {state_names().begin() + 1, state_names().end()}));
}

// False if `tag` is none of the specifications.
bool apply_specification(std::string_view tag, const std::string& value, Selection& selection,
                         SessionChoice& sessions) {
  const std::vector<std::pair<std::string_view, std::vector<std::string>*>> lists{
      {"session", &sessions.names},
      {"session-exclude", &sessions.excluded},
      {"image", &selection.applications},
      {"lib-image", &selection.libraries},
      {"image-exclude", &selection.excluded_images},
      {"event", &selection.events},
      {"cgroup", &selection.cgroups},
      {"process", &selection.processes},
      {"thread", &selection.threads},
      {"exclude-thread", &selection.excluded_threads},
      {"thread-exclude", &selection.excluded_threads}};
  const auto list =
      std::ranges::find_if(lists, [&](const auto& entry) { return entry.first == tag; });
  if (list != lists.end()) {
    append(*list->second, split_list(value));
  } else if (tag == "archive") {
    sessions.archive = value;
  } else if (tag == "since" || tag == "until") {
    (tag == "since" ? selection.time.since : selection.time.until) = Moment::parse(value, tag);
  } else if (tag == "cause" || tag == "exclude-cause") {
    for (const std::string& word : split_list(value))
      (tag == "cause" ? selection.causes : selection.excluded_causes)
          .push_back(parse_cause(word, tag));
  } else if (tag == "cpu") {
    append(selection.cpus, parse_cpu_list(value, "cpu:"));
  } else if (tag == "tgid" || tag == "pid") {
    add_numbers(selection.pids, value, tag);
  } else if (tag == "tid") {
    add_numbers(selection.tids, value, tag);
  } else if (tag == "unit-mask") {
    if (value != "0" && lower_case(value) != "0x0" && lower_case(value) != "0x00") {
      throw UsageError(
          "events are stored with their unit masks in their names; select with event:NAME");
    }
  } else if (tag == "count") {
    add_numbers(selection.periods, value, tag);
  } else {
    return false;
  }
  if (trim(value).empty()) throw UsageError("{} needs a value", tag);
  return true;
}

void read_specifications(const Arguments& arguments, const std::vector<std::string>& words,
                         Selection& selection, SessionChoice& sessions) {
  // Options first, so that one side of a comparison can have a time of its own.
  for (const auto& [name, value, position] : arguments.options()) {
    if (name == "image") {
      append(selection.images, split_list(value));
    } else {
      apply_specification(name, value, selection, sessions);
    }
  }
  for (const std::string& word : words) {
    const std::size_t colon = word.find(':');
    if (colon != std::string::npos &&
        apply_specification(lower_case(word.substr(0, colon)), word.substr(colon + 1), selection,
                            sessions)) {
      continue;
    }
    const std::vector<std::string> tags{"session", "archive", "image",   "lib-image", "event",
                                        "cgroup",  "thread",  "process", "since",     "until"};
    const auto near = nearest_words(word.substr(0, colon), tags);
    if (colon != std::string::npos && !near.empty() && !open_regular(word)) {
      throw UsageError("unknown tag in '{}'; did you mean {}:?", word, near.front());
    }
    if (word.ends_with(".db") && !open_regular(word) && word.find('/') == std::string::npos) {
      sessions.names.push_back(word.substr(0, word.size() - 3));
    } else if (word.ends_with(".db")) {
      sessions.names.push_back(word.starts_with('/') ? word : "./" + word);
    } else {
      selection.images.push_back(word);
    }
  }
}

std::vector<std::string> existing_folders(const Arguments& arguments, std::string_view option) {
  std::vector<std::string> folders = arguments.list(option);
  for (const std::string& folder : folders) {
    if (!open_directory(folder))
      throw errno_error("--{} takes folders, and cannot use {}", option, folder);
  }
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
           {"wall", 0, "", "that time and the time on a CPU, added up"},
           {"cause", 0, "LIST",
            "only the waits for these: runnable, lock, condition, disk, network, sleep, child, "
            "other, unknown"},
           {"exclude-cause", 0, "LIST", "all but those"}}};
}

OptionGroup path_options() {
  return {"Call paths (a PATTERN is a regular expression for a function, source file or image)",
          {{"focus", 0, "PATTERN", "only the samples whose stack has such a frame"},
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
       {"demangle", 'D', "STYLE", "none, normal (the default), or smart for shorter C++ names"},
       {"verbose", 'V', "LIST"}}};
}

Naming read_naming(const Arguments& arguments, SourcePaths& sources) {
  Naming naming;
  naming.demangling = static_cast<Demangling>(choose(arguments.value("demangle").value_or("normal"),
                                                     "--demangle", {"none", "normal", "smart"}));

  SearchPaths& paths = naming.paths;
  for (const std::string& folder : existing_folders(arguments, "image-path"))
    add_image_folder(paths, folder);
  if (arguments.has("debug-dirs")) paths.debug_folders = existing_folders(arguments, "debug-dirs");
  if (const auto roots = existing_folders(arguments, "root"); !roots.empty())
    paths.root = roots.back();
  sources = {existing_folders(arguments, "search-dirs"), arguments.list("base-dirs"), paths.root};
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
  request.wall_clock = arguments.has("wall");
  selection.kernel = arguments.has("kernel") || !arguments.has("user");
  selection.user = arguments.has("user") || !arguments.has("kernel");
  request.edits = {arguments.values("focus"), arguments.values("ignore"), arguments.values("hide")};
  for (const std::string& what : arguments.list("fold")) {
    (choose(what, "--fold", {"recursion", "templates"}) == 0 ? request.edits.fold_recursion
                                                             : request.edits.fold_templates) = true;
  }
  request.threshold = parse_percent(arguments.value("threshold").value_or("0"), "--threshold");
  request.naming = read_naming(arguments, request.sources);
  request.session_files = find_sessions(sessions);
  return request;
}

Profile open_profile(const ReportRequest& request, Detail detail, Names names) {
  const Selection& selection = request.selection;
  const bool shows_stacks = detail.stacks;
  detail.stacks |= request.edits.needs_stacks();
  Profile profile = load_profile(request.session_files, selection, detail);
  // Which image a wait is in can be told only once its stack has names.
  const bool has_waits = wait_event(profile).has_value();
  if (!has_waits && !(selection.causes.empty() && selection.excluded_causes.empty()))
    throw Error("{}", kNoWaits);
  if (!has_waits) select_images(profile, selection);
  if (names != Names::kNone || selection.needs_names() || detail.stacks || has_waits) {
    Naming naming = request.naming;
    naming.lines = names == Names::kLines;
    name_code(profile, naming);
    if (has_waits) select_causes(profile, selection);
    const bool had_entries = !profile.entries.empty();
    keep_focused(profile, request.edits);
    if (has_waits && (!shows_stacks || !selection.kernel) && selection.user)
      move_waits_to(shows_stacks ? WaitPlace::kFirstInUserSpace : WaitPlace::kFirstInOwnCode,
                    profile);
    if (has_waits && (!profile.entries.empty() || !had_entries)) select_images(profile, selection);
    if (!profile.entries.empty()) select_symbols(profile, selection);
    edit_paths(profile, request.edits);
    if (profile.entries.empty() && !selection.may_be_empty)
      throw Error(
          "--focus, --ignore and --hide leave no samples; `opreport -l --children` lists the "
          "functions");
  }
  if (request.wall_clock) join_wall_clock(profile);
  if (detail.stacks && lacks_stacks(profile)) profile.notices.emplace_back(kNoStacks);
  return profile;
}

void require_stacks(const Profile& profile, Detail detail) {
  if (detail.stacks && lacks_stacks(profile)) throw Error("{}", kNoStacks);
}

}  // namespace opsample
