#pragma once

#include <vector>

#include "libsample/profile/table.h"

namespace opsample {

struct CallNode {
  RowKey key;  // a function, or at the top a group
  Costs self;
  Costs inclusive;
  std::vector<std::size_t> children{};  // the costliest first
};

enum class Direction { kCallees, kCallers };

// The nodes of a tree of calls. The first is the root, which stands for everything; beneath it are
// the groups, if the grouping names any. Towards callers, `self` is the part of a node's cost that
// has no further caller.
std::vector<CallNode> build_call_tree(const Profile& profile, const Grouping& groups,
                                      Direction direction);

// A function with those that call it and those that it calls. A sample counts once on an edge,
// however often its stack crosses it.
struct CallBlock {
  Row function;
  std::vector<Row> callers{};
  std::vector<Row> callees{};
};

std::vector<CallBlock> build_call_graph(const Profile& profile, const Grouping& grouping);

// Visits the nodes below the root, parents first, with their depth from 0. Children are skipped
// where `visit` returns false.
template <class Visit>
void walk_tree(const std::vector<CallNode>& tree, Visit visit) {
  std::vector<std::pair<std::size_t, std::size_t>> pending{{0, 0}};
  while (!pending.empty()) {
    const auto [index, depth] = pending.back();
    pending.pop_back();
    if (index != 0 && !visit(tree[index], depth - 1)) continue;
    for (auto child = tree[index].children.rbegin(); child != tree[index].children.rend(); ++child)
      pending.emplace_back(*child, depth + 1);
  }
}

}  // namespace opsample
