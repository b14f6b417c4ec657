#include "opctl/control/status.h"

#include <sys/stat.h>
#include <unistd.h>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/events/event_parser.h"
#include "libsample/events/generic_events.h"
#include "libsample/record/heap_preload.h"
#include "libsample/record/recording_options.h"
#include "libsample/store/session_paths.h"
#include "libsample/store/session_reader.h"
#include "opctl/control/listings.h"

namespace opsample {
namespace {

std::string or_none(const std::vector<std::string>& items, std::string_view separator) {
  return items.empty() ? "none" : printable(join(items, separator));
}

std::vector<EventStatus> chosen_events(const Settings& settings) {
  std::vector<EventStatus> events;
  for (const Event& event : EventParser().parse(settings.events)) {
    events.push_back({event.name, event.period, event.period == 0 ? settings.frequency : 0,
                      event.kernel, event.user});
  }
  return events;
}

std::string settings_lines(const Settings& settings, std::vector<EventStatus> events) {
  const std::vector<std::string> given =
      split_list(is_called_as_opcontrol() ? settings.events : "");
  std::string text;
  for (std::size_t i = 0; i < events.size(); ++i) {
    for (const std::string& event : given) {
      const std::string name = event.substr(0, event.find(':'));
      if (is_oprofile_name(name) && find_generic_event(name)->name == events[i].name)
        events[i].name = name;
    }
    text += fmt::format("Event {}: {}\n", i, describe_event(events[i]));
  }
  text += fmt::format("Separate options: {}\nvmlinux file: {}\nImage filter: {}\n",
                      or_none(settings.separate, " "), printable(settings.vmlinux),
                      or_none(settings.images, ","));
  text += fmt::format("Call-graph depth: {}\n", settings.callgraph);
  text +=
      fmt::format("Frequency: {} Hz\nTarget: {}\n", settings.frequency, describe_target(settings));
  text += fmt::format("Size limit: {}\n",
                      settings.max_size == 0 ? "none" : format_size(settings.max_size));
  if (settings.keep.count() > 0)
    text += fmt::format("Samples kept for: {}\n", format_duration(settings.keep));
  if (settings.off_cpu) text += "Off-CPU time: recorded\n";
  if (settings.syscalls || settings.io)
    text += settings.io ? "System calls and disk requests: recorded\n" : "System calls: recorded\n";
  if (settings.heap != 0)
    text += fmt::format("Heap: a sample for each {}\n", format_size(settings.heap));
  if (!settings.command_lines) text += "Command lines: not recorded\n";
  if (!settings.group.empty()) text += fmt::format("Shared with group: {}\n", settings.group);
  return text;
}

std::string daemon_lines(const Status& daemon) {
  return fmt::format(
      "CPUs sampled: {}\nSamples since the start or last reset: {} (and {} idle)\nLost samples: "
      "{}\n"
      "Daemon cost: {} of CPU in {} ({:.2f}% of one CPU), {} resident\n",
      daemon.cpus, daemon.samples, daemon.idle, daemon.lost, format_duration(daemon.cpu_time),
      format_duration(daemon.uptime), 100 * in_seconds(daemon.cpu_time) / in_seconds(daemon.uptime),
      format_size(daemon.resident_bytes));
}

std::string unwinder_lines(const Status& daemon) {
  const UnwinderShares& stacks = daemon.unwound;
  const std::uint64_t all = stacks.kernel + stacks.daemon + stacks.shed;
  const auto share = [&](std::uint64_t part) {
    return fmt::format("{:.1f}%", 100 * static_cast<double>(part) / static_cast<double>(all));
  };
  std::string text;
  if (all > 0) {
    text = fmt::format("User stacks: {} unwound in the kernel, {} by the daemon, {} shed\n",
                       share(stacks.kernel), share(stacks.daemon), share(stacks.shed));
  }
  if (stacks.compared > 0)
    text += fmt::format("Stacks unwound both ways: {} ({} differ)\n", stacks.compared,
                        stacks.differing);
  if (!daemon.why_no_bpf.empty())
    text += fmt::format("No unwinding in the kernel: {}\n", printable(daemon.why_no_bpf));
  return text;
}

std::string heap_lines(const Status& daemon) {
  if (daemon.heap.address.empty()) return {};
  return fmt::format("Sampled allocations: {}\nProcesses that report theirs: {}\nThey need: {}\n",
                     daemon.heap.samples, daemon.heap.processes, heap_variables(daemon));
}

FolderSize measure(const std::string& directory) {
  const auto size_of = [](const std::string& path) {
    struct stat status {};
    const bool is_file = ::lstat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
    return is_file ? static_cast<std::uint64_t>(status.st_size) : 0;
  };
  FolderSize size{.session = session_size(session_path(directory, kCurrentSession))};
  const std::string images = fmt::format("{}/{}/", directory, kImagesFolder);
  for (const std::string& name : list_directory(images)) size.images += size_of(images + name);
  for (const std::string& name : list_sessions(directory)) {
    if (name != kCurrentSession) size.saved_sessions += size_of(session_path(directory, name));
  }
  size.whole = size.images;
  for (const std::string& name : list_directory(directory))
    size.whole += size_of(fmt::format("{}/{}", directory, name));
  return size;
}

}  // namespace

FolderStatus read_status(const std::string& directory, const Settings& stored,
                         const std::optional<Status>& daemon) {
  const std::string path = session_path(directory, kCurrentSession);
  FolderStatus status{directory, stored, daemon.has_value(), ::access(path.c_str(), F_OK) == 0};
  status.size = measure(directory);
  if (daemon) {
    status.settings = Settings::from_text(daemon->settings, "the daemon's settings");
    status.state = *daemon;
    return status;
  }
  status.state.events = chosen_events(stored);
  if (status.has_session) {
    const SessionSummary summary = summarize(SessionReader(path));
    status.state.samples = summary.samples - summary.idle;
    status.state.idle = summary.idle;
    status.state.lost = summary.lost;
  }
  return status;
}

std::string status_text(const FolderStatus& status) {
  const Status& state = status.state;
  std::string text = "Daemon not running\n";
  if (status.has_daemon)
    text =
        fmt::format("Daemon {}: pid {}\n", state.sampling ? "running" : "paused", raw(state.pid));
  text += fmt::format("Session-dir: {}\n", printable(status.directory));
  text += settings_lines(status.settings, state.events);
  if (status.has_daemon) {
    text += daemon_lines(state) + unwinder_lines(state) + heap_lines(state);
  } else if (status.has_session) {
    text += fmt::format("Samples stored: {} (and {} idle)\nLost samples: {}\n", state.samples,
                        state.idle, state.lost);
  }
  const FolderSize& size = status.size;
  const std::uint64_t limit = status.settings.max_size;
  text += fmt::format("Store size: {}\n", format_size(size.session));
  text +=
      fmt::format("Folder size: {}, {} (copies of programs {}, saved sessions {})\n",
                  format_size(size.whole), limit == 0 ? "no limit" : "limit " + format_size(limit),
                  format_size(size.images), format_size(size.saved_sessions));
  if (!state.store_error.empty())
    text += fmt::format("The store can't be written: {}\n", printable(state.store_error));
  if (state.unanswered_files > 0)
    text += fmt::format("Reads that a file system has not answered: {}\n", state.unanswered_files);
  return text;
}

}  // namespace opsample
