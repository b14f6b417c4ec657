#pragma once

#include "opreport/export/flame_drawing.h"

namespace opsample {

// A box in its place. A list of them has each row of the graph after the one before.
struct PlacedBox {
  CallTree::Node node;
  std::string name;
  FlameBox box;
  std::size_t parent = 0;  // in the list
  std::size_t depth = 0;
  std::uint64_t start = 0;
};

// The JSON that flame_graph.js draws and searches by.
std::string flame_data(const CallTree& stacks, const CallTree& drawn,
                       const std::vector<PlacedBox>& boxes, const Grouping& groups,
                       const FlameDrawing& drawing);

}  // namespace opsample
