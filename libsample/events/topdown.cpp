#include "libsample/events/topdown.h"

#include <algorithm>
#include <cmath>

#include "libsample/base/error.h"
#include "libsample/base/formula.h"
#include "libsample/base/text.h"
#include "libsample/events/cpus.h"

namespace opsample {
namespace {

// Null if the model doesn't fit.
const Pmu* pmu_for(const TopDownModel& model, const std::vector<Pmu>& pmus,
                   std::string_view cpu_id) {
  const auto found = std::ranges::find_if(pmus, [&](const Pmu& pmu) {
    if (!pmu.is_core) return false;
    for (std::string_view patterns = model.cpu_ids; !patterns.empty();) {
      if (glob_matches(std::string(take_word(patterns)), cpu_id)) return true;
    }
    const std::string terms = model.pmu_event.empty() ? "" : pmu.terms_of(model.pmu_event);
    return !terms.empty() && glob_matches(std::string(model.pmu_terms), terms);
  });
  return found == pmus.end() ? nullptr : &*found;
}

std::string event_list(const TopDownModel& model, std::string_view pmu) {
  std::map<unsigned, std::vector<std::string>> groups;
  if (!model.leader.empty()) groups[0].emplace_back(model.leader);
  for (const TopDownEvent& event : model.events) {
    groups[event.group].push_back(
        fmt::format("{}/{},name={}/", pmu, event.terms, name_of(model, event)));
  }
  std::vector<std::string> lists;
  for (const auto& [number, members] : groups) lists.push_back("{" + join(members, ",") + "}");
  return join(lists, ",");
}

}  // namespace

std::string cpu_id_in(std::string_view cpuinfo) {
  const auto number = [&](std::string_view key) {
    return parse_unsigned(field_of(cpuinfo, key)).value_or(0);
  };
  if (const std::string_view vendor = field_of(cpuinfo, "vendor_id"); !vendor.empty())
    return fmt::format("{}-{:x}-{:02x}", vendor, number("cpu family"), number("model"));
  return fmt::format("{:#x}-{:#x}-r{}p{}", number("CPU implementer"), number("CPU part"),
                     number("CPU variant"), number("CPU revision"));
}

TopDownChoice choose_topdown(EventUse use, const std::vector<Pmu>& pmus, std::string_view cpu_id) {
  for (const TopDownModel& model : topdown_models()) {
    const Pmu* pmu = model.only_for.value_or(use) == use ? pmu_for(model, pmus, cpu_id) : nullptr;
    // The events behind a leader have their names on every kind of core.
    if (pmu != nullptr)
      return {&model, event_list(model, model.leader.empty() ? pmu->name : "cpu")};
  }
  if (std::ranges::none_of(pmus, &Pmu::is_core)) {
    throw Restricted(
        "this CPU lacks the top-down events: it shows no hardware counters, as in many virtual "
        "machines. `operf --preset=ipc` needs only cycles and instructions; without those too, "
        "`operf` samples with a timer");
  }
  throw Error(
      "this CPU lacks the top-down events, which Intel's have since Sandy Bridge, AMD's since Zen "
      "4 "
      "and Arm's since Neoverse V1; `operf --preset=ipc` shows where it stalls, though not why");
}

TopDownChoice choose_topdown_here(EventUse use) {
  return choose_topdown(use, list_pmus(kPmuFolder), cpu_id_in(first_cpu_info()));
}

std::string name_of(const TopDownModel& model, const TopDownEvent& event) {
  return fmt::format("{}.{}", model.id, event.variable);
}

std::optional<TopDownShares> topdown_shares(const TopDownModel& model,
                                            std::span<const double> counts) {
  // The events are not counted at quite the same stage, so a share may stray a little.
  constexpr double kMostStray = 0.1;
  Variables variables;
  for (std::size_t i = 0; i < counts.size(); ++i)
    variables.emplace(model.events[i].variable, counts[i]);
  evaluate(model.constants, variables);
  evaluate(model.formulas, variables);
  TopDownShares shares{};
  double sum = 0;
  for (std::size_t kind = 0; kind < shares.size(); ++kind) {
    const double share = variables.find(kTopDownKinds[kind].variable)->second;
    if (std::isnan(share) || share < -kMostStray || share > 1 + kMostStray) return std::nullopt;
    shares[kind] = 100 * std::clamp(share, 0.0, 1.0);
    sum += share;
  }
  return sum <= 1 + kMostStray ? std::optional(shares) : std::nullopt;
}

std::vector<std::string> topdown_lines(const TopDownModel& model,
                                       const std::optional<TopDownShares>& shares,
                                       std::string_view why_withheld) {
  if (!shares) return {fmt::format("The top-down shares are withheld: {}.", why_withheld)};
  std::vector<std::string> lines{fmt::format("Top-down, in slots of {}:", model.title)};
  for (std::size_t kind = 0; kind < shares->size(); ++kind) {
    lines.push_back(fmt::format("{:5.1f}% {:16} {}", (*shares)[kind], kTopDownKinds[kind].name,
                                kTopDownKinds[kind].advice));
  }
  if (!model.note.empty()) lines.emplace_back(model.note);
  lines.emplace_back(kTopDownIsUntried);
  return lines;
}

}  // namespace opsample
