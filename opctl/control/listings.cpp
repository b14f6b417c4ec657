#include "opctl/control/listings.h"

#include <unistd.h>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/events/event_parser.h"
#include "libsample/events/generic_events.h"
#include "libsample/record/recording_options.h"
#include "libsample/store/session_paths.h"
#include "libsample/store/session_reader.h"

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

}  // namespace

bool is_called_as_opcontrol() {
  return std::string_view(program_invocation_short_name) == "opcontrol";
}

std::string status_text(const std::string& directory, const Settings& settings,
                        const std::optional<Status>& daemon) {
  std::string text = "Daemon not running\n";
  if (daemon) {
    text = fmt::format("Daemon {}: pid {}\n", daemon->sampling ? "running" : "paused",
                       raw(daemon->pid));
  }
  text += fmt::format("Session-dir: {}\n", printable(directory));
  const std::string path = session_path(directory, kCurrentSession);
  if (daemon) {
    const Settings in_use = Settings::from_text(daemon->settings, "the daemon's settings");
    text += settings_lines(in_use, daemon->events) + daemon_lines(*daemon);
  } else {
    text += settings_lines(settings, chosen_events(settings));
    if (::access(path.c_str(), F_OK) == 0) {
      const SessionSummary stored = summarize(SessionReader(path));
      text += fmt::format("Samples stored: {} (and {} idle)\nLost samples: {}\n",
                          stored.samples - stored.idle, stored.idle, stored.lost);
    }
  }
  return text + fmt::format("Store size: {}\n", format_size(session_size(path)));
}

std::string sessions_text(const std::string& directory) {
  const std::vector<std::string> names = list_sessions(directory);
  if (names.empty()) {
    if (::access(directory.c_str(), R_OK) != 0 && errno == EACCES) {
      throw Error("no permission to list the sessions in {}; use sudo", directory);
    }
    return fmt::format("No sessions in {}\n", printable(directory));
  }
  std::size_t width = std::string_view("session").size();
  for (const std::string& name : names) width = std::max(width, printable(name).size());
  const auto row = [&](std::string_view name, std::string_view started, std::string_view length,
                       std::string_view samples, std::string_view size, std::string_view what) {
    return fmt::format("{:{}}  {:19}  {:>8}  {:>9}  {:>9}  {}\n", printable(name), width, started,
                       length, samples, size, printable(what));
  };
  std::string text = row("session", "started", "length", "samples", "size", "of");
  for (const std::string& name : names) {
    const std::string path = session_path(directory, name);
    const std::string size = format_size(session_size(path));
    try {
      const SessionSummary session = summarize(SessionReader(path));
      if (session.runs.empty()) {
        text += row(name, "-", "-", "0", size, "nothing yet");
        continue;
      }
      Nanoseconds length{};
      for (const RunRow& run : session.runs) length += run.sampled;
      text += row(name, format_local_time(session.runs.front().started), format_duration(length),
                  std::to_string(session.samples - session.idle), size,
                  fmt::format("{} ({})", session.runs.back().target, join(session.events, ", ")));
    } catch (const Error& error) {
      text += row(name, "-", "-", "-", size, error.what());
    }
  }
  return text;
}

}  // namespace opsample
