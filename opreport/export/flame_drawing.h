#pragma once

#include <functional>
#include <string>

#include "libsample/profile/call_tree.h"

namespace opsample {

// How one node of a call tree is drawn.
struct FlameBox {
  Cost size;            // with its children; the weight is its width
  std::string classes;  // in flame_graph.css
  std::string note{};   // what hovering says, in place of its samples and share
};

struct FlameDrawing {
  std::string title;
  std::string facts;
  std::vector<std::pair<std::string, std::string>> legend;  // classes, and what they mean
  bool is_inverted = false;
  bool can_invert = true;  // not if a box's colour depends on its place
  double threshold = 0;
  std::function<FlameBox(std::size_t node)> box;
};

// One SVG file. It is drawn in full here, so that it shows where scripts don't run.
std::string draw_flames(const std::vector<CallNode>& tree, const Grouping& groups,
                        const FlameDrawing& drawing);

}  // namespace opsample
