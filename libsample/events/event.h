#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/base/types.h"

namespace opsample {

inline constexpr std::uint64_t kDefaultFrequency = 997;        // prime: no lockstep with timers
inline constexpr std::uint64_t kShortestTimerPeriod = 10'000;  // the kernel's floor, in nanoseconds
inline constexpr unsigned kMostPrecise = 3;

// In OProfile's form, a sampled event has a COUNT field and a counted one doesn't.
enum class EventUse { kSampling, kCounting };

// What perf_event_attr calls an event on one PMU.
struct EventCode {
  std::uint32_t type = 0;
  std::uint64_t config = 0;
  std::uint64_t config1 = 0;
  std::uint64_t config2 = 0;
  std::vector<Cpu> cpus{};  // none: every CPU

  // The form that this PMU accepted; see negotiation.h.
  unsigned precision = 0;
  bool excludes_guests = false;
  bool needs_cpu = false;  // only the CPU that it is opened on says which PMU is meant

  bool operator==(const EventCode&) const = default;
};

// An event as the user asked for it.
struct Event {
  std::string name;              // canonical, without modifiers
  std::vector<EventCode> codes;  // a hybrid machine has one for each kind of core
  std::uint64_t period = 0;      // events per sample; 0 samples by frequency
  bool kernel = true;
  bool user = true;
  std::optional<unsigned> precision{};  // as many as the user wrote of :p
  unsigned group = 0;                   // the events of a group are counted at the same times
  std::string
      as_in_oprofile{};  // as it was given, if that was in capitals or with OProfile's fields

  // Null if the CPU's PMU doesn't have the event.
  const EventCode* code_for(Cpu cpu) const;
  EventCode* code_for(Cpu cpu);
  bool is_hardware() const;
  // The clocks count nanoseconds; everything else counts occurrences.
  bool is_clock() const;
  // Counting it in user space alone would give a zero that means nothing.
  bool happens_in_kernel() const;
  Unit unit() const { return is_clock() ? Unit::kNanoseconds : Unit::kEvents; }
  std::string name_with_modifier() const;
  // For the layouts that OProfile's scripts search for the name that they gave.
  std::string spelling() const {
    return as_in_oprofile.empty() ? name_with_modifier() : as_in_oprofile;
  }
};

// An event that can be asked for, as it is listed.
struct ListedEvent {
  std::string name;
  std::string description{};
  std::vector<std::string> unit_masks{};  // each with its description
};

}  // namespace opsample
