#include "opreport/top/feed.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/record/heap_preload.h"
#include "libsample/record/profiled_command.h"
#include "libsample/record/recording_options.h"
#include "libsample/record/runtime_flags.h"
#include "libsample/record/waiter.h"
#include "libsample/store/session_paths.h"
#include "libsample/store/session_reader.h"

namespace opsample {
namespace {

// Those who may only read a session can't see its lock, so its last commit has to tell.
bool is_being_recorded(const std::string& folder) {
  constexpr auto kLongestSilence = std::chrono::seconds(3);
  try {
    const auto directory = SessionDirectory::existing(folder);
    return directory && directory->is_locked();
  } catch (const Error&) {
    const std::string file = session_path(folder, kCurrentSession);
    if (::access(file.c_str(), R_OK) != 0) return false;
    const auto runs = SessionReader(file).rows<RunRow>();
    return !runs.empty() && wall_now() - runs.back().ended < kLongestSilence;
  }
}

bool says_what_to_record(const Arguments& arguments) {
  for (const OptionGroup& group : feed_options()) {
    for (const Option& option : group.options) {
      if (arguments.has(option.name)) return true;
    }
  }
  return !arguments.operands().empty();
}

void discard_standard_streams() {
  const Fd null = open_at(AT_FDCWD, "/dev/null", O_RDWR);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) ::dup2(null.get(), stream);
}

}  // namespace

std::vector<OptionGroup> feed_options() {
  RecordingOptions options = with_common_options(
      {.targets = {{"system-wide", 's', "", "every process; with a COMMAND, until that ends"},
                   {"pid", 'p', "LIST", "these processes, and the children that they start"}},
       .measures = {{"event", 0, "LIST",
                     "as for operf (cycles, or cpu-clock where there are no counters)"},
                    other_spelling({"events", 'e', "LIST"}, "event")},
       .stacks = {
           {"callgraph", 'g', "[DEPTH]", "stacks are recorded, for the callers, unless DEPTH is 0"},
           kRuntimeFlagsOption,
           {"vmlinux", 'k', "FILE", "the kernel's ELF file, for its source lines"}}});
  std::erase_if(options.session, [](const Option& option) {
    return option.name != "max-size" && option.name != "keep";
  });
  return {{"What to profile (else a running daemon's session, or else the whole system)",
           options.targets},
          {"What to measure", options.measures},
          {"Stacks and names", options.stacks},
          {"The temporary session", options.session}};
}

Feed::Feed(const Arguments& arguments, bool silences_command) {
  const bool is_named = arguments.has("session-dir");
  if (says_what_to_record(arguments)) {
    if (is_named)
      throw UsageError(
          "--session-dir shows what its daemon records; leave it out to record something else");
  } else {
    const auto chosen = chosen_directory(arguments.value("session-dir"));
    const std::vector<std::string> folders = chosen ? std::vector{*chosen} : report_directories();
    if (const auto running = std::ranges::find_if(folders, is_being_recorded);
        running != folders.end()) {
      file_ = session_path(*running, kCurrentSession);
      return;
    }
    if (is_named) {
      throw Error(
          "no daemon that you can read from is running in {0}; start one with `opctl --start "
          "--session-dir={0}`, or read the session with opreport",
          shell_word(*chosen));
    }
  }
  start(arguments, silences_command);
}

void Feed::start(const Arguments& arguments, bool silences_command) {
  settings_.callgraph = kDeepestStack;
  apply_settings(arguments, settings_);
  const std::vector<std::string>& words = arguments.operands();
  if (!words.empty() && !find_program(words.front()))
    throw Error("cannot run {}: no such program; check its name and PATH", words.front());
  const bool follows_command = !words.empty() && !arguments.has("system-wide") &&
                               settings_.pids.empty() && settings_.tids.empty();
  std::optional<HeapPreload> heap;
  if (settings_.heap != 0 && !follows_command)
    throw UsageError(
        "--heap needs a command; for a service, run `opctl --start --heap`, and then optop alone");
  if (settings_.heap != 0) heap.emplace(words, settings_.heap, std::nullopt);
  if (!words.empty())
    command_ = std::make_unique<Child>(
        wants_runtime_flags(arguments) ? add_runtime_flags(words, settings_, std::nullopt) : words,
        [&] {
          if (silences_command) discard_standard_streams();
          if (heap) heap->set_variables();
        });

  file_ = session_path(folder_.emplace().path(), kCurrentSession);
  daemon_.emplace(DaemonClient::spawn());
  const Launch launch{.directory = folder_->path(),
                      .settings = settings_.to_text(),
                      .target = follows_command ? words.front() : describe_target(settings_),
                      .command = follows_command ? command_->pid() : Pid{},
                      .heap_socket = heap ? heap->socket() : ""};
  notices(daemon_->call({.action = Action::kLaunch, .launch = launch}).notices);
  if (const int failure = command_ ? command_->start() : 0)
    throw Error("cannot run {}: {}", words.front(), errno_text(failure));
}

Feed::~Feed() {
  if (command_) let_go_of(*command_);
}

bool Feed::refresh() {
  if (!daemon_) return is_being_recorded(std::filesystem::path(file_).parent_path());
  if (has_ended_) return false;
  if (command_ && command_->try_wait()) {
    command_.reset();
    has_ended_ = true;
  }
  has_ended_ |= have_exited(settings_);
  daemon_->call({.action = has_ended_ ? Action::kShutdown : Action::kDump});
  return !has_ended_;
}

}  // namespace opsample
