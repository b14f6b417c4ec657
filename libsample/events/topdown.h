#pragma once

// The first level of the top-down analysis. In each cycle a core has a few slots in which to start
// an operation, and each slot is of one of four kinds.

#include <array>
#include <functional>
#include <optional>
#include <string>

#include "libsample/events/pmu.h"
#include "libsample/events/topdown_models.h"

namespace opsample {

struct TopDownKind {
  std::string_view variable;
  std::string_view key;    // in JSON and CSV
  std::string_view title;  // of its column
  std::string_view name;
  std::string_view advice;
};

inline constexpr auto kTopDownKinds = std::to_array<TopDownKind>(
    {{"retiring", "retiring_percent", "retire%", "retiring",
      "Useful work. To gain here, run fewer instructions: a better algorithm, or vectors."},
     {"bad_speculation", "bad_speculation_percent", "badspc%", "bad speculation",
      "Work thrown away after a wrong guess. Make branches predictable; see --preset=branch."},
     {"frontend_bound", "frontend_bound_percent", "front%", "front end",
      "Waiting for instructions. Make the hot code smaller, or build with a profile."},
     {"backend_bound", "backend_bound_percent", "back%", "back end",
      "Waiting for data or a busy unit. Keep data compact and in order; see --preset=cache."}});

inline constexpr std::string_view kTopDownIsUntried =
    "These are the vendor's formulas. opsample has run them only on models of this processor.";
inline constexpr std::string_view kTopDownContradicts =
    "the counts contradict each other, as they may in a virtual machine";

// In percent, in that order.
using TopDownShares = std::array<double, kTopDownKinds.size()>;

// The id that a model's patterns are matched with, from the text of /proc/cpuinfo.
std::string cpu_id_in(std::string_view cpuinfo);

struct TopDownChoice {
  const TopDownModel* model;
  std::string events;  // as EventParser takes them
};

// Throws if the processor lacks the events.
TopDownChoice choose_topdown(EventUse use, const std::vector<Pmu>& pmus, std::string_view cpu_id);
TopDownChoice choose_topdown_here(EventUse use);

std::string name_of(const TopDownModel& model, const TopDownEvent& event);

// `counts` are in the order of the model's events. Nothing if they contradict each other.
std::optional<TopDownShares> topdown_shares(const TopDownModel& model,
                                            std::span<const double> counts);

// A paragraph for the whole run. Without shares it gives `why_withheld`.
std::vector<std::string> topdown_lines(const TopDownModel& model,
                                       const std::optional<TopDownShares>& shares,
                                       std::string_view why_withheld);

}  // namespace opsample
