// The flame graph of one profile.

#include <fmt/core.h>

#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/report/labels.h"
#include "opreport/call_reports.h"
#include "opreport/flame_drawing.h"

namespace opsample {
namespace {

std::string_view kind_of(const Function* function) {
  if (function == nullptr) return "group";
  if (is_stand_in(*function)) return "cut";
  if (function->is_inlined) return "inlined";
  const ImageKind kind = function->image->row.kind;
  if (is_kernel_code(kind)) return "kernel";
  return kind == ImageKind::kAnonymous ? "jit" : "user";
}

std::string facts_of(const Profile& profile) {
  const EventTotals& event = profile.events.front();
  const Cost total = profile.total().front();
  std::string facts = fmt::format("{} of {}", counted(total.samples, "sample"), event.row.name);
  if (event.row.unit == "ns")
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
  const FlameDrawing drawing{
      .title = profile.runs.front().target + (profile.runs.size() > 1 ? " and others" : ""),
      .facts = facts_of(profile),
      .legend = {{"user", "user"}, {"inlined", "inlined"}, {"kernel", "kernel"}, {"jit", "jit"}},
      .is_inverted = layout.direction == Direction::kCallers,
      .threshold = threshold,
      .box = [&](std::size_t node) {
        return FlameBox{tree[node].inclusive.front(),
                        std::string(kind_of(tree[node].key.function))};
      }};
  return draw_flames(tree, groups, drawing);
}

}  // namespace opsample
