// A comparison as a red and blue flame graph, or as the folded stacks of one.

#include <algorithm>
#include <cmath>

#include "libsample/base/format.h"
#include "libsample/render/change_labels.h"
#include "opreport/call_reports.h"
#include "opreport/diff/diff_report.h"
#include "opreport/export/flame_drawing.h"

namespace opsample {
namespace {

std::string classes_of(const Change& change) {
  const double larger = std::max(change.old_mean, change.new_mean);
  const char* fate = change.new_mean == 0 ? " gone" : change.old_mean == 0 ? " new" : "";
  if (!change.is_significant) return "steady";
  const double part = std::abs(change.difference()) / larger;
  return fmt::format("{} by{}{}", change.difference() > 0 ? "grew" : "shrank",
                     part < 0.15  ? 1
                     : part < 0.4 ? 2
                                  : 3,
                     fate);
}

// Each path is as wide as on the side where it cost more, so that what has gone has its room.
std::vector<std::uint64_t> widths_of(const CallTree& tree, const ComparedEvent& event) {
  std::vector<std::uint64_t> widths(tree.size());
  for (CallTree::Node node = tree.size(); --node > CallTree::kRoot;) {
    const Change own = event.sum_up(tree.self(node));
    widths[node] += static_cast<std::uint64_t>(std::ceil(std::max(own.old_mean, own.new_mean)));
    widths[tree.parent(node)] += widths[node];
  }
  return widths;
}

}  // namespace

std::string diff_flame_graph(const DiffReport& report) {
  const Comparison& comparison = report.comparison;
  const ComparedEvent& event = comparison.events().front();
  const EventRow& about = comparison.row_of(event);
  const bool is_inverted = report.layout().direction == Direction::kCallers;
  const CallTree stacks(comparison.joined(), report.groups);
  const auto inverted = is_inverted ? std::optional(stacks.inverted()) : std::nullopt;
  const CallTree& tree = inverted ? *inverted : stacks;
  const ComparedTree nodes(tree, event);
  const std::vector<std::uint64_t> widths = widths_of(tree, event);
  const FlameDrawing drawing{
      .title = "What changed in " + comparison.new_side().runs.front().target,
      .facts = fmt::format("{}: {} · a path is as wide as on its costlier side", about.name,
                           change_label(event.noise.total(), about.unit)),
      .legend = {{"grew by3", "grew *"},
                 {"grew by3 new", "new *"},
                 {"shrank by3", "shrank *"},
                 {"shrank by3 gone", "gone *"},
                 {"steady", event.noise.knows_spread() ? "no *: within the runs' spread"
                                                       : "no *: within sampling noise"}},
      .is_inverted = is_inverted,
      .threshold = report.request.new_side.threshold,
      .sides = {{"old", [&](CostsView costs) { return event.sum_up(costs).old_cost.weight; }},
                {"new", [&](CostsView costs) { return event.sum_up(costs).new_cost.weight; }}},
      .box = [&](CallTree::Node node) {
        const Change change = nodes.row(node).inclusive;
        return FlameBox{{change.new_cost.samples, widths[node]},
                        classes_of(change),
                        change_label(change, about.unit)};
      }};
  return draw_flames(stacks, tree, report.groups, drawing);
}

// "a;b;c OLD NEW", in microseconds or events: the sides' samples may differ in weight.
std::string diff_folded_stacks(const DiffReport& report) {
  const ComparedEvent& event = report.comparison.events().front();
  const double scale = report.comparison.row_of(event).measures_time() ? 1000 : 1;
  const auto tree =
      build_call_tree(report.comparison.joined(), report.groups, report.layout().direction);
  return folded_text(tree, report.groups, [&](CallTree::Node node) {
    const Change change = event.sum_up(tree.self(node));
    return change.is_zero()
               ? ""
               : fmt::format("{:.0f} {:.0f}", change.old_mean / scale, change.new_mean / scale);
  });
}

}  // namespace opsample
