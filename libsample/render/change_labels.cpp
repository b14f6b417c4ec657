#include "libsample/render/change_labels.h"

#include <cmath>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/render/labels.h"

namespace opsample {
namespace {

// Scaled to as many runs as the new side has, so that it can be set beside that side's weight.
std::uint64_t old_weight(const Change& change, const ComparedEvent& event) {
  if (event.noise.old_runs() == event.noise.new_runs()) return change.old_cost.weight;
  return static_cast<std::uint64_t>(
      std::llround(change.old_mean * static_cast<double>(event.noise.new_runs())));
}

}  // namespace

std::string difference_label(const Change& change, Unit unit) {
  return (change.difference() > 0 ? "+" : "") + format_amount(change.difference(), unit);
}

std::string percent_change_label(const Change& change) {
  if (change.old_mean == 0) return change.new_mean == 0 ? "" : "new";
  return change.new_mean == 0 ? "gone" : fmt::format("{:+.1f}%", change.percent().value_or(0));
}

std::string change_label(const Change& change, Unit unit) {
  return fmt::format("{} -> {}, {} ({}){}", format_amount(change.old_mean, unit),
                     format_amount(change.new_mean, unit), difference_label(change, unit),
                     change.is_zero() ? "none" : percent_change_label(change),
                     change.is_significant ? " *" : "");
}

std::string_view noise_label(const ComparedEvent& event) {
  return event.noise.knows_spread()
             ? "* exceeds both sampling noise and the spread between the runs"
             : "* exceeds sampling noise. Runs also differ by themselves: give several a side to "
               "allow for that";
}

Document comparison_document(const Comparison& comparison) {
  Document document{comparison.new_side(), Costs(comparison.new_side().columns.size())};
  for (const ComparedEvent& event : comparison.events()) {
    Fields& fields = document.about_events[event.in_new];
    const Change& total = event.noise.total();
    fields.add_cost({total.old_cost.samples, old_weight(total, event)}, "old_samples",
                    "old_weight");
    fields.add("change_percent", total.percent());
    fields.add("significant", total.is_significant);
    fields.add("runs", std::uint64_t{event.noise.new_runs()});
    fields.add("old_runs", std::uint64_t{event.noise.old_runs()});
    fields.add_text("noise", event.noise.knows_spread() ? "runs" : "sampling");
  }
  return document;
}

void add_change(Fields& fields, const Change& change, const ComparedEvent& event,
                const ChangeKeys& keys) {
  fields.add_cost(change.new_cost, keys.samples, keys.weight);
  fields.add_cost({change.old_cost.samples, old_weight(change, event)}, keys.old_samples,
                  keys.old_weight);
  fields.add(keys.percent, change.percent());
  fields.add(keys.significant, change.is_significant);
}

}  // namespace opsample
