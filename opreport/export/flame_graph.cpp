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
FlameBox hot_or_cold(const CallTree& tree, CallTree::Node node, std::size_t waits) {
  const CostsView costs = tree.inclusive(node);
  const double waiting = percent_of(costs[waits].weight, costs.front().weight);
  return {
      costs.front(), fmt::format("wait{:.0f}", waiting / 25),
      fmt::format("{}, {:.2f}%, of which {:.0f}% in {}", duration_label(costs.front().weight),
                  percent_of(costs.front().weight, tree.inclusive(CallTree::kRoot).front().weight),
                  waiting, counted(costs[waits].samples, "wait"))};
}

void add_languages(FlameDrawing& drawing, const Profile& profile) {
  if (profile.frames == ShownFrames::kNative) return;
  for (const Language language : profile.languages) {
    const int hue = language == Language::kPython ? 100 : language == Language::kJava ? 340 : 265;
    drawing.legend.emplace_back(to_text(language), language_title(language));
    drawing.more_style += fmt::format(".{} {{ --hue: {}; --saturation: 58%; --light: 76%; }}\n",
                                      to_text(language), hue);
  }
}

std::string facts_of(const Profile& profile) {
  const Column& event = profile.columns.front();
  const Cost total = profile.total().front();
  std::string facts = fmt::format("{} of {}",
                                  event.shows_weight() ? weight_label(event.row, total.weight)
                                                       : counted(total.samples, "sample"),
                                  event.row.name);
  if (event.row.is_of_heap() && event.row.period > 1)
    facts += fmt::format(" (estimated, {})", error_label(event.row, total));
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
  const Column& event = profile.columns.front();
  const CallTree stacks(profile, groups);
  std::optional<CallTree> inverted;
  FlameDrawing drawing{
      .title =
          profile.runs.front().target + (other_runs_label(profile).empty() ? "" : " and others"),
      .facts = facts_of(profile),
      .legend = {{"user", "user"}, {"inlined", "inlined"}, {"kernel", "kernel"}, {"jit", "jit"}},
      .is_inverted = layout.direction == Direction::kCallers,
      .threshold = threshold,
      .counted_event = event.row.measures_time()        ? ""
                       : event.row.unit == Unit::kBytes ? "bytes"
                                                        : event.row.name};
  add_languages(drawing, profile);
  if (event.has_waits()) {
    drawing.legend = {{"wait0", "on a CPU"}, {"wait2", "both"}, {"wait4", "waiting"}};
    drawing.box = [&, waits = wait_event(profile).value_or(0)](CallTree::Node node) {
      return hot_or_cold(inverted ? *inverted : stacks, node, waits);
    };
  }
  if (drawing.is_inverted) inverted = stacks.inverted(least_drawn(drawing));
  return draw_flames(stacks, inverted ? *inverted : stacks, groups, drawing);
}

}  // namespace opsample
