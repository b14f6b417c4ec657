#include "opctl/control/listings.h"

#include <unistd.h>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/events/generic_events.h"
#include "libsample/store/session_paths.h"
#include "libsample/store/session_reader.h"

namespace opsample {

bool is_called_as_opcontrol() {
  return std::string_view(program_invocation_short_name) == "opcontrol";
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
