#include "opctl/control/controller.h"

#include <unistd.h>

#include <cstdio>
#include <filesystem>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/control/sharing.h"
#include "libsample/record/heap_preload.h"
#include "libsample/record/recording_options.h"
#include "libsample/record/source_keeper.h"
#include "libsample/store/image_copies.h"
#include "libsample/store/session_writer.h"
#include "opctl/control/listings.h"
#include "opctl/control/settings_file.h"
#include "opctl/control/status.h"
#include "opctl/ophelp/event_list.h"

namespace opsample {
namespace {

constexpr const char* kOldSettings =
    "the running daemon keeps its settings; the new ones apply after `opctl --shutdown`";

// Scripts look for these very words, without the program's name before them.
void say_not_running() { std::fputs("Daemon not running\n", stderr); }

// An import reads its file twice, which a pipe doesn't allow.
Fd spool_standard_input() {
  if (::isatty(STDIN_FILENO) != 0)
    throw UsageError("--import=- reads a pipe: perf record -o - COMMAND | opctl --import=-");
  const std::string folder = std::filesystem::temp_directory_path();
  Fd file = open_at(AT_FDCWD, folder, O_TMPFILE | O_RDWR, 0600);
  if (!file) throw errno_error("cannot make a temporary file in {}", folder);
  std::string buffer(1 << 16, '\0');
  while (const std::size_t got = std::fread(buffer.data(), 1, buffer.size(), stdin)) {
    write_all(file.get(), {buffer.data(), got}, "a temporary file in " + folder);
  }
  return file;
}

}  // namespace

Controller::Controller(const Arguments& arguments) : arguments_(arguments) {
  const auto chosen = chosen_directory(arguments.value("session-dir"));
  path_ = chosen ? *chosen : control_directory();
  directory_ = SessionDirectory::existing(path_);
}

Settings Controller::settings() const {
  Settings settings = directory_ ? load_settings(*directory_) : Settings{};
  apply_settings(arguments_, settings);
  return settings;
}

std::optional<DaemonClient> Controller::find_daemon() const {
  return directory_ ? DaemonClient::connect(*directory_) : std::nullopt;
}

Fd Controller::lock_without_daemon() const {
  Fd lock = SessionDirectory::prepare(path_).try_lock();
  if (!lock) throw Error("a daemon has just started in {}; try again", path_);
  return lock;
}

std::string Controller::directory_option() const {
  return arguments_.has("session-dir") ? " --session-dir=" + shell_word(path_) : "";
}

void Controller::set_up() {
  const Settings wanted = settings();
  directory_ = SessionDirectory::prepare(path_);
  store_settings(*directory_, wanted);
  if (directory_->is_locked()) notice(kOldSettings);
}

void Controller::launch(bool sample) {
  const Settings wanted = settings();
  Settings given;
  const bool has_settings = apply_settings(arguments_, given);
  if (auto daemon = find_daemon()) {
    const Status status = daemon->call({.action = Action::kStatus}).status;
    // Only a paused daemon has something to start.
    if (status.sampling || !sample) {
      throw Error(
          "a daemon is already running in {} (pid {}); end it with `opctl --shutdown{}`, or choose "
          "another --session-dir",
          path_, raw(status.pid), directory_option());
    }
    if (has_settings) store_settings(*directory_, wanted);
    if (wanted.to_text() != status.settings) notice(kOldSettings);
    notices(share_session(*directory_, wanted));
    daemon->call({.action = Action::kStart});
    return print("Profiler running.\n");
  }

  DaemonClient daemon = DaemonClient::spawn();
  const Reply reply = daemon.call({.action = Action::kLaunch,
                                   .launch = {.directory = path_,
                                              .settings = wanted.to_text(),
                                              .target = describe_target(wanted),
                                              .sample_at_once = sample,
                                              .background = true}});
  // Only now: settings that the kernel refuses would spoil the next start too.
  if (has_settings) store_settings(SessionDirectory::prepare(path_), wanted);
  daemon.detach();
  notices(reply.notices);
  if (wanted.events.empty()) {
    print(fmt::format("Using default event: {}\n", describe_event(reply.status.events.front())));
  }
  if (!reply.status.heap.address.empty()) notice(how_to_report_heap(reply.status));
  print(sample ? "Daemon started.\nProfiler running.\n" : "Daemon started.\n");
}

void Controller::stop() {
  auto daemon = find_daemon();
  if (!daemon) return say_not_running();
  daemon->call({.action = Action::kStop});
  print("Stopping profiling.\n");
}

void Controller::dump() {
  auto daemon = find_daemon();
  if (!daemon) {
    throw Error(
        "no daemon is running in {}, so there is nothing to dump; start one with `opctl --start{}`",
        path_, directory_option());
  }
  daemon->call({.action = Action::kDump});
}

void Controller::reset() {
  if (auto daemon = find_daemon()) {
    daemon->call({.action = Action::kReset});
    return print("Signalling daemon... done\n");
  }
  if (!directory_) return;
  const Fd lock = lock_without_daemon();
  SessionWriter(*directory_).reset();
  prune_image_copies(*directory_);
}

void Controller::save() {
  const std::string name = arguments_.value("save").value_or("");
  check_session_name(name);
  bool saved = false;
  if (auto daemon = find_daemon()) {
    saved = daemon->call({.action = Action::kSave, .name = name}).saved;
  } else if (directory_) {
    const Fd lock = lock_without_daemon();
    directory_->check_name_is_free(name);
    SessionWriter store(*directory_);
    saved = store.has_samples();
    if (saved) {
      store.move_to(name, SessionWriter::IfTaken::kRefuse);
    }
  }
  if (!saved) return notice("the current session has no samples, so nothing was saved");
  if (settings().sources) keep_sources_of(session_path(path_, name), std::chrono::seconds(5));
  notice(fmt::format("saved; report on it with `opreport{} {}`", directory_option(),
                     shell_word("session:" + name)));
}

void Controller::import_recording() {
  std::string name = arguments_.value("import").value_or("");
  if (name.empty()) throw UsageError("--import needs a perf.data file, or - for standard input");
  const std::vector<std::string> image_folders = arguments_.list("image-path");
  for (const std::string& folder : image_folders) {
    if (!open_directory(folder))
      throw errno_error("--image-path takes folders, and cannot use {}", folder);
  }
  std::string path = name;
  Fd spooled;
  if (name == "-") {
    spooled = spool_standard_input();
    path = fmt::format("/proc/{}/fd/{}", ::getpid(), spooled.get());
    name = "standard input";
  }
  Settings given;  // the stored ones are for sampling, and would filter the import unasked
  apply_settings(arguments_, given);
  DaemonClient daemon = DaemonClient::spawn();
  const Reply reply = daemon.call({.action = Action::kLaunch,
                                   .launch = {.directory = path_,
                                              .settings = given.to_text(),
                                              .target = name,
                                              .keep_previous = true,
                                              .import_file = path,
                                              .image_folders = image_folders}});
  daemon.wait_for_exit();
  notices(reply.notices);
  notice(fmt::format("imported {} into {}; next, `opreport -l{}`",
                     describe_samples(reply.status.samples, reply.status.idle, reply.status.lost),
                     session_path(path_, kCurrentSession), directory_option()));
}

void Controller::shut_down() {
  auto daemon = find_daemon();
  if (!daemon) return say_not_running();
  daemon->call({.action = Action::kShutdown});
  daemon->wait_for_exit();
  print("Stopping profiling.\nKilling daemon.\n");
}

void Controller::show_status() {
  const bool wants_json = choose<bool>(arguments_.value("format").value_or("text"), "--format",
                                       {{"text", false}, {"json", true}});
  std::optional<Status> status;
  if (auto daemon = find_daemon()) status = daemon->call({.action = Action::kStatus}).status;
  const FolderStatus all = read_status(path_, settings(), status);
  print(wants_json ? status_json(all) : status_text(all));
}

void Controller::list_events() {
  print(events_text({.word = arguments_.value("list-events").value_or(""),
                     .oprofile_names = is_called_as_opcontrol()}));
}

void Controller::list_sessions() { print(sessions_text(path_)); }

}  // namespace opsample
