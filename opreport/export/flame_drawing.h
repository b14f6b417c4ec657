#pragma once

#include <functional>
#include <string>

#include "libsample/profile/call_tree.h"

namespace opsample {

// How one node of a call tree is drawn.
struct FlameBox {
  Cost size;            // with its children; the weight is its width
  std::string classes;  // in flame_graph.css
  std::string note{};   // what hovering says, in place of its amount and share
};

// Whose share a search gives.
struct FlameSide {
  std::string name;  // empty if there is only one
  std::function<std::uint64_t(CostsView)> weight;
};

struct FlameDrawing {
  std::string title;
  std::string facts;
  std::vector<std::pair<std::string, std::string>> legend;  // classes, and what they mean
  bool is_inverted = false;
  double threshold = 0;
  std::string counted_event{};  // what the weights are a number of, unless they are times
  std::vector<FlameSide> sides{{"", [](CostsView costs) { return costs.front().weight; }}};
  // For a graph whose colours and notes depend on a box's place, and which therefore can't be
  // inverted in the browser. Without it, a box has its first column's cost and its function's kind.
  std::function<FlameBox(CallTree::Node)> box{};
  std::string more_style{};  // for classes that flame_graph.css lacks
};

// The least share, in percent, that the tree which is drawn must have all children of.
double least_drawn(const FlameDrawing& drawing);

// One SVG file. `drawn` is `stacks` itself, or its inversion. What is wide enough to see is drawn
// here, so that it shows where scripts don't run; the script has all the stacks.
std::string draw_flames(const CallTree& stacks, const CallTree& drawn, const Grouping& groups,
                        const FlameDrawing& drawing);

}  // namespace opsample
