// The flame graph of one profile.

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/waits.h"
#include "libsample/render/labels.h"
#include "opreport/call_reports.h"
#include "opreport/export/flame_drawing.h"

namespace opsample {
namespace {

// From orange to blue by the share of the time that was spent waiting.
void make_hot_and_cold(FlameDrawing& drawing, const std::vector<CallNode>& tree,
                       std::size_t waits) {
  drawing.legend = {{"wait0", "on a CPU"}, {"wait2", "both"}, {"wait4", "waiting"}};
  drawing.can_invert = false;
  drawing.box = [&tree, waits](std::size_t node) {
    const Costs& costs = tree[node].inclusive;
    const double waiting = percent_of(costs[waits].weight, costs.front().weight);
    return FlameBox{
        costs.front(), fmt::format("wait{:.0f}", waiting / 25),
        fmt::format("{}, {:.2f}%, of which {:.0f}% in {}", duration_label(costs.front().weight),
                    percent_of(costs.front().weight, tree.front().inclusive.front().weight),
                    waiting, counted(costs[waits].samples, "wait"))};
  };
}

std::string facts_of(const Profile& profile) {
  const Column& event = profile.columns.front();
  const Cost total = profile.total().front();
  std::string facts = fmt::format(
      "{} of {}",
      event.shows_time ? duration_label(total.weight) : counted(total.samples, "sample"),
      event.row.name);
  if (event.row.measures_time() && !event.shows_time)
    facts += fmt::format(" ({})", format_duration(Nanoseconds(total.weight)));
  if (profile.is_time_selected) facts += " · " + time_label(profile);
  facts += " · " + stacks_label(profile, 0);
  if (event.lost() > 0) facts += fmt::format(" · {} lost", event.lost());
  return facts;
}

}  // namespace

std::string flame_graph(const Profile& profile, const Layout& layout, double threshold) {
  const Grouping groups = top_groups(profile, layout);
  const std::vector<CallNode> tree = build_call_tree(profile, groups, layout.direction);
  FlameDrawing drawing{
      .title = profile.runs.front().target + (profile.runs.size() > 1 ? " and others" : ""),
      .facts = facts_of(profile),
      .legend = {{"user", "user"}, {"inlined", "inlined"}, {"kernel", "kernel"}, {"jit", "jit"}},
      .is_inverted = layout.direction == Direction::kCallers,
      .threshold = threshold,
      .box = [&](std::size_t node) {
        return FlameBox{tree[node].inclusive.front(),
                        std::string(kind_of(tree[node].key.function))};
      }};
  if (profile.columns.front().shows_time)
    make_hot_and_cold(drawing, tree, wait_event(profile).value_or(0));
  return draw_flames(tree, groups, drawing);
}

}  // namespace opsample
