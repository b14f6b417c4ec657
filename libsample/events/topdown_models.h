#pragma once

// How each kind of processor gives the first level of the top-down analysis.

#include <optional>
#include <span>
#include <string_view>

#include "libsample/events/event.h"

namespace opsample {

struct TopDownEvent {
  std::string_view variable;  // as the formulas call it
  std::string_view terms;
  unsigned group = 0;
};

struct TopDownModel {
  std::string_view id;  // its events are called ID.VARIABLE, by which a report finds it again
  std::string_view title;

  // It fits a CPU whose id matches one of these patterns, or whose PMU has an event with such
  // terms.
  std::string_view cpu_ids{};
  std::string_view pmu_event{};
  std::string_view pmu_terms = "*";
  std::optional<EventUse> only_for{};

  std::string_view leader{};  // of the group; its count is not used
  std::span<const TopDownEvent> events{};
  std::string_view constants{};
  // They set retiring, bad_speculation, frontend_bound and backend_bound.
  std::string_view formulas{};
  std::string_view note{};
};

// The first that fits is the right one.
std::span<const TopDownModel> topdown_models();

}  // namespace opsample
