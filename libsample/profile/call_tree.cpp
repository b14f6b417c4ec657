#include "libsample/profile/call_tree.h"

#include <algorithm>
#include <numeric>

#include "libsample/profile/call_paths.h"

namespace opsample {

class CallTree::Builder {
 public:
  explicit Builder(CallTree& tree) : tree_(tree) {}

  Node node_of(const Entry& entry, const Grouping& groups) {
    const Node top = groups.has_groups() ? group(group_of(entry, groups)) : kRoot;
    const auto enter = [this](Node node, const Site& site) {
      for (auto frame = site.frames.rbegin(); frame != site.frames.rend(); ++frame)
        node = child(node, frame->function);
      return node;
    };
    return enter(ends_.descend(top, entry.callers, enter), *entry.site);
  }

 private:
  Node group(const RowKey& key) {
    const auto [known, is_new] = groups_.try_emplace(key, tree_.size());
    if (is_new) tree_.groups_[tree_.add(kRoot, nullptr)] = key;
    return known->second;
  }

  // Most nodes have one child, and only the later ones are hashed.
  Node child(Node parent, const Function* function) {
    const Node first = tree_.links_[parent].first_child;
    if (first == kRoot) return tree_.add(parent, function);
    if (tree_.function(first) == function) return first;
    const auto [known, is_new] = later_children_.try_emplace({parent, function}, tree_.size());
    return is_new ? tree_.add(parent, function) : known->second;
  }

  CallTree& tree_;
  absl::flat_hash_map<RowKey, Node> groups_;
  absl::flat_hash_map<std::pair<Node, const Function*>, Node> later_children_;
  CallerNodes<Node> ends_;
};

CallTree::CallTree(const Profile& profile, const Grouping& groups)
    : CallTree(profile.columns.size()) {
  std::vector<Node> ends;
  ends.reserve(profile.entries.size());
  {
    Builder builder(*this);
    for (const Entry& entry : profile.entries) ends.push_back(builder.node_of(entry, groups));
  }
  costs_.resize(size() * columns_);
  for (std::size_t index = 0; index < ends.size(); ++index) {
    const Entry& entry = profile.entries[index];
    costs_[ends[index] * columns_ + entry.column] += entry.cost;
    if (entry.destination != nullptr) destinations_[ends[index]].add(entry);
  }
  for (Node node = size(); --node > kRoot;) {
    for (std::size_t column = 0; column < columns_; ++column)
      costs_[parent(node) * columns_ + column] += costs_[node * columns_ + column];
  }
}

CallTree::Node CallTree::add(Node parent, const Function* function) {
  const Node node = size();
  Links& added = links_.emplace_back(Links{function, parent});
  Node& first = links_[parent].first_child;
  if (first == kRoot) return first = node;
  added.next_sibling = std::exchange(links_[first].next_sibling, node);
  return node;
}

// Each node of the result stands for the stacks that end in the same functions. Those are kept
// side by side in one list, and sorting them by their next caller gives the node's children.
CallTree CallTree::inverted(double threshold) const {
  struct Stack {
    Node next;  // the frame to go up to
    Node group;
    std::size_t first_cost;
    const Destinations* destinations;  // until the function that they belong to has its node
  };
  std::vector<Stack> stacks;
  std::vector<Cost> own_costs;
  std::vector<Node> group_of(size(), kRoot);
  for (Node node = 1; node < size(); ++node) {
    group_of[node] = function(node) == nullptr ? node : group_of[parent(node)];
    if (!has_own_cost(node)) continue;
    const Costs own = self(node);
    if (std::ranges::all_of(own, &Cost::is_zero)) continue;
    const auto went = destinations_.find(node);
    stacks.push_back({node, group_of[node], own_costs.size(),
                      went == destinations_.end() ? nullptr : &went->second});
    std::ranges::copy(own, std::back_inserter(own_costs));
  }

  CallTree result(columns_);
  result.costs_.assign(inclusive(kRoot).begin(), inclusive(kRoot).end());
  std::vector<std::pair<Node, std::span<Stack>>> pending{{kRoot, stacks}};
  while (!pending.empty()) {
    auto [node, rest] = pending.back();
    pending.pop_back();
    const bool makes_groups = node == kRoot && !groups_.empty();
    const auto step_of = [&](const Stack& stack) {
      return makes_groups ? std::pair<const Function*, Node>(nullptr, stack.group)
                          : std::pair(function(stack.next), kRoot);
    };
    std::ranges::sort(rest, {}, step_of);
    while (!rest.empty()) {
      const auto step = step_of(rest.front());
      const std::span<Stack> alike(rest.begin(), std::ranges::upper_bound(rest, step, {}, step_of));
      rest = rest.subspan(alike.size());
      if (!makes_groups && step.first == nullptr) continue;  // these have no further caller
      const Node child = result.add(node, step.first);
      if (makes_groups) result.groups_[child] = groups_.at(step.second);
      result.costs_.resize(result.size() * columns_);
      for (Stack& stack : alike) {
        for (std::size_t column = 0; column < columns_; ++column)
          result.costs_[child * columns_ + column] += own_costs[stack.first_cost + column];
        if (makes_groups) continue;
        stack.next = parent(stack.next);
        if (const Destinations* went = std::exchange(stack.destinations, nullptr))
          result.destinations_[child].add(*went);
      }
      if (reaches(result.inclusive(child), inclusive(kRoot), threshold))
        pending.emplace_back(child, alike);
    }
  }
  return result;
}

RowKey CallTree::key(Node node) const {
  if (const Function* own = function(node)) return {.image = own->image, .function = own};
  return node == kRoot ? RowKey{} : groups_.at(node);
}

Costs CallTree::self(Node node) const {
  Costs own(inclusive(node).begin(), inclusive(node).end());
  for (Node child = links_[node].first_child; child != kRoot; child = links_[child].next_sibling) {
    for (std::size_t column = 0; column < columns_; ++column) {
      own[column].samples -= inclusive(child)[column].samples;
      own[column].weight -= inclusive(child)[column].weight;
    }
  }
  return own;
}

bool CallTree::has_own_cost(Node node) const {
  const Node child = links_[node].first_child;
  return child == kRoot || !std::ranges::equal(inclusive(node), inclusive(child));
}

Destinations CallTree::destinations(Node node) const {
  const auto found = destinations_.find(node);
  return found == destinations_.end() ? Destinations() : found->second;
}

std::vector<CallTree::Node> CallTree::children(Node node,
                                               const std::function<bool(Node)>& test) const {
  std::vector<Node> nodes;
  for (Node child = links_[node].first_child; child != kRoot; child = links_[child].next_sibling) {
    if (!test || test(child)) nodes.push_back(child);
  }
  std::ranges::sort(nodes, [&](Node a, Node b) {
    const std::uint64_t one = inclusive(a).front().weight;
    const std::uint64_t other = inclusive(b).front().weight;
    return one != other ? one > other : comes_before(key(a), inclusive(a), key(b), inclusive(b));
  });
  return nodes;
}

CallTree build_call_tree(const Profile& profile, const Grouping& groups, Direction direction,
                         double threshold) {
  CallTree tree(profile, groups);
  return direction == Direction::kCallees ? std::move(tree) : tree.inverted(threshold);
}

void walk_tree(const ChildrenOf& children_of, const std::function<void(ListedNode)>& visit) {
  std::vector<ListedNode> pending;
  const auto add_children = [&](CallTree::Node parent, std::size_t depth) {
    const std::vector<CallTree::Node> children = children_of(parent);
    for (auto child = children.rbegin(); child != children.rend(); ++child)
      pending.push_back({*child, depth});
  };
  add_children(CallTree::kRoot, 0);
  while (!pending.empty()) {
    const ListedNode next = pending.back();
    pending.pop_back();
    visit(next);
    add_children(next.node, next.depth + 1);
  }
}

std::vector<ListedNode> cut_to_highest(std::vector<ListedNode>& nodes, std::size_t most,
                                       const std::function<double(CallTree::Node)>& rank) {
  if (nodes.size() <= most) return {};
  // A node ranks as high as anything beneath it, and on a tie the earlier one wins.
  std::vector<double> ranks(nodes.size());
  std::vector<double> highest_at_depth;
  for (std::size_t index = nodes.size(); index-- > 0;) {
    const std::size_t depth = nodes[index].depth;
    highest_at_depth.resize(depth + 2);
    ranks[index] = std::max(rank(nodes[index].node), std::exchange(highest_at_depth[depth + 1], 0));
    highest_at_depth[depth] = std::max(highest_at_depth[depth], ranks[index]);
  }
  std::vector<std::size_t> order(nodes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](std::size_t index) { return ranks[index]; });
  std::ranges::sort(std::span(order).first(most));
  std::vector<ListedNode> kept;
  std::vector<ListedNode> rest;
  for (const std::size_t index : order) (kept.size() < most ? kept : rest).push_back(nodes[index]);
  nodes = std::move(kept);
  return rest;
}

}  // namespace opsample
