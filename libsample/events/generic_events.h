#pragma once

// The events that the kernel names the same way on every machine.

#include <optional>
#include <string>
#include <vector>

#include "libsample/events/event.h"

namespace opsample {

struct GenericEvent {
  std::string name;
  std::uint32_t type;
  std::uint64_t config;
  std::string description;
  std::string aliases{};  // perf's, OProfile's and those in sysfs, in lower case

  bool is_called(std::string_view lower_case_name) const;
};

const std::vector<GenericEvent>& generic_events();
const GenericEvent* find_generic_event(std::string_view name);

// Whether it is a generic event's name in OProfile: in capitals, with no dash.
bool is_oprofile_name(std::string_view name);

// The name of an event that is known only by its code.
std::string event_name(std::uint32_t type, std::uint64_t config);
// What follows the colon in a vendor's name, as in "l2_rqsts:0x24"; empty if nothing does.
std::string_view unit_mask_of(std::string_view name);
// The name itself for an event that is not generic.
std::string_view event_description(std::string_view name);

}  // namespace opsample
