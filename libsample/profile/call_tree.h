#pragma once

#include <functional>
#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "libsample/profile/table.h"

namespace opsample {

enum class Direction { kCallees, kCallers };

// A tree of calls. The root stands for everything, and beneath it are the groups, if the grouping
// names any. A node comes after its parent.
//
// It may have millions of nodes, of which a report shows a hundred. So a node is small, and keys,
// own costs and the order of children are worked out only for those that are asked about.
class CallTree {
 public:
  using Node = std::uint32_t;
  static constexpr Node kRoot = 0;

  // From the roots of the stacks.
  CallTree(const Profile& profile, const Grouping& groups);

  // From the leaves. A node with less than `threshold` percent of every column gets no children.
  CallTree inverted(double threshold = 0) const;

  Node size() const { return static_cast<Node>(links_.size()); }
  Node parent(Node node) const { return links_[node].parent; }
  // Null for a group, and for the root.
  const Function* function(Node node) const { return links_[node].function; }
  RowKey key(Node node) const;

  CostsView inclusive(Node node) const { return {&costs_[node * columns_], columns_}; }
  // What no child has. Towards callers, that is the part that has no further caller.
  Costs self(Node node) const;
  // False only if that is zero; far quicker than working it out.
  bool has_own_cost(Node node) const;
  Destinations destinations(Node node) const;

  // Those that pass the test, the costliest first.
  std::vector<Node> children(Node node, const std::function<bool(Node)>& test = {}) const;

 private:
  struct Links {
    const Function* function = nullptr;
    Node parent = kRoot;
    Node first_child = kRoot;  // the root is nobody's child, so it stands for none
    Node next_sibling = kRoot;
  };
  class Builder;

  explicit CallTree(std::size_t columns) : columns_(columns), links_(1) {}
  Node add(Node parent, const Function* function);

  std::size_t columns_;
  std::deque<Links> links_;
  std::vector<Cost> costs_;
  absl::flat_hash_map<Node, RowKey> groups_;
  absl::flat_hash_map<Node, Destinations> destinations_;
};

CallTree build_call_tree(const Profile& profile, const Grouping& groups, Direction direction,
                         double threshold = 0);

struct ListedNode {
  CallTree::Node node;
  std::size_t depth;  // 0 beneath the root
};

// Gives a node's children that are to be visited, in order.
using ChildrenOf = std::function<std::vector<CallTree::Node>(CallTree::Node)>;

// Visits the nodes below the root, parents first.
void walk_tree(const ChildrenOf& children_of, const std::function<void(ListedNode)>& visit);

// Takes all but the `most` nodes of the highest rank out of the list of a walk, and returns them.
// No node stays without its parent.
std::vector<ListedNode> cut_to_highest(std::vector<ListedNode>& nodes, std::size_t most,
                                       const std::function<double(CallTree::Node)>& rank);

}  // namespace opsample
