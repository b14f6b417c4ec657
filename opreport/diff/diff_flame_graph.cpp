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
std::vector<std::uint64_t> widths_of(const std::vector<CallNode>& tree,
                                     const std::vector<ChangedRow>& nodes) {
  std::vector<std::uint64_t> widths(tree.size());
  for (std::size_t index = tree.size(); index-- > 0;) {  // children come after their parents
    widths[index] = static_cast<std::uint64_t>(
        std::ceil(std::max(nodes[index].self.old_mean, nodes[index].self.new_mean)));
    for (const std::size_t child : tree[index].children) widths[index] += widths[child];
  }
  return widths;
}

}  // namespace

std::string diff_flame_graph(const DiffReport& report) {
  const Comparison& comparison = report.comparison;
  const ComparedEvent& event = comparison.events().front();
  const EventRow& about = comparison.row_of(event);
  const auto tree = build_call_tree(comparison.joined(), report.groups, report.layout().direction);
  const std::vector<ChangedRow> nodes = compare_nodes(tree, event);
  const std::vector<std::uint64_t> widths = widths_of(tree, nodes);
  const FlameDrawing drawing{
      .title = "What changed in " + comparison.new_side().runs.front().target,
      .facts = fmt::format("{}: {} · a path is as wide as on its costlier side", about.name,
                           change_label(event.noise.total(), about.unit)),
      .legend = {{"grew by3", "grew"},
                 {"shrank by3", "shrank"},
                 {"shrank by3 gone", "gone"},
                 {"steady", event.noise.knows_spread() ? "within the runs' spread"
                                                       : "within sampling noise"}},
      .is_inverted = report.layout().direction == Direction::kCallers,
      .can_invert = false,
      .threshold = report.request.new_side.threshold,
      .box = [&](std::size_t node) {
        const Change& change = nodes[node].inclusive;
        return FlameBox{{change.new_cost.samples, widths[node]},
                        classes_of(change),
                        change_label(change, about.unit)};
      }};
  return draw_flames(tree, report.groups, drawing);
}

// "a;b;c OLD NEW", in microseconds or events: the sides' samples may differ in weight.
std::string diff_folded_stacks(const DiffReport& report) {
  const ComparedEvent& event = report.comparison.events().front();
  const double scale = report.comparison.row_of(event).measures_time() ? 1000 : 1;
  const auto tree =
      build_call_tree(report.comparison.joined(), report.groups, report.layout().direction);
  return folded_text(tree, report.groups, [&](const CallNode& node) {
    const Change change = event.compare(node.self);
    return change.is_zero()
               ? ""
               : fmt::format("{:.0f} {:.0f}", change.old_mean / scale, change.new_mean / scale);
  });
}

}  // namespace opsample
