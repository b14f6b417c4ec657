#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace opsample {

inline constexpr std::uint64_t kDefaultFrequency = 997;  // prime: no lockstep with timers

// An event to sample, as the user asked for it.
struct Event {
  std::string name;        // canonical, without modifiers
  std::uint32_t type = 0;  // perf_event_attr's type and config
  std::uint64_t config = 0;
  std::uint64_t period = 0;  // events per sample; 0 samples by frequency
  bool kernel = true;
  bool user = true;

  // The clocks count nanoseconds; everything else counts occurrences.
  bool is_clock() const;
  std::string_view unit() const { return is_clock() ? "ns" : "events"; }
  std::string name_with_modifier() const;
};

// NAME[:u|:k] or NAME:COUNT[:UNITMASK[:KERNEL[:USER]]], in any letter case.
Event parse_event(std::string_view text);
// Each item may itself be a comma-separated list.
std::vector<Event> parse_events(const std::vector<std::string>& lists);

// The name of an event that is known only by its code.
std::string event_name(std::uint32_t type, std::uint64_t config);
std::string_view event_description(std::string_view name);
// The events that have a name, each once.
std::vector<Event> named_events();

}  // namespace opsample
