#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libsample/events/event.h"

namespace opsample {

inline constexpr const char* kPmuFolder = "/sys/bus/event_source/devices";

// A source of events, as sysfs describes it.
struct Pmu {
  std::string name;
  std::string folder;
  std::uint32_t type = 0;
  std::vector<Cpu> cpus{};  // those that its events are opened on; none: all
  bool is_core = false;

  std::vector<std::string> event_names() const;
  // The terms that the PMU has for the event; empty if it has no such event.
  std::string terms_of(std::string_view lower_case_name) const;
  // Takes "event=0x3c,umask=1,inv", and events' names. Throws for a term that the PMU lacks.
  EventCode encode(std::string_view terms) const;
};

// The cores' first, and then by name.
std::vector<Pmu> list_pmus(const std::string& folder);

}  // namespace opsample
