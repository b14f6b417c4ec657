#include "libsample/profile/call_tree.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "libsample/profile/call_paths.h"

namespace opsample {
namespace {

class TreeBuilder {
 public:
  explicit TreeBuilder(std::size_t events)
      : events_(events), nodes_{{{}, Costs(events), Costs(events)}} {}

  std::size_t group(const RowKey& key) {
    const auto [known, is_new] = groups_.try_emplace(key, nodes_.size());
    return is_new ? add(0, key) : known->second;
  }

  std::size_t child(std::size_t parent, const Function* function) {
    const auto [known, is_new] = children_.try_emplace({parent, function}, nodes_.size());
    return is_new ? add(parent, {.image = function->image, .function = function}) : known->second;
  }

  std::size_t descend(std::size_t top, const Caller* callers) {
    return ends_.descend(
        top, callers, [this](std::size_t node, const Site& site) { return descend(node, site); });
  }

  std::size_t descend(std::size_t node, const Site& site) {
    for (auto frame = site.frames.rbegin(); frame != site.frames.rend(); ++frame)
      node = child(node, frame->function);
    return node;
  }

  void charge(std::size_t node, const Entry& entry) {
    nodes_[node].self[entry.column] += entry.cost;
  }

  std::vector<CallNode> finish() {
    for (std::size_t index = nodes_.size(); index-- > 0;) {  // children come after their parents
      CallNode& node = nodes_[index];
      node.inclusive = node.self;
      for (const std::size_t child : node.children)
        add_costs(node.inclusive, nodes_[child].inclusive);
      std::ranges::sort(node.children, [&](std::size_t a, std::size_t b) {
        return comes_before(nodes_[a].key, nodes_[a].inclusive, nodes_[b].key, nodes_[b].inclusive);
      });
    }
    return std::move(nodes_);
  }

 private:
  std::size_t add(std::size_t parent, const RowKey& key) {
    nodes_[parent].children.push_back(nodes_.size());
    nodes_.push_back({key, Costs(events_), {}});
    return nodes_.size() - 1;
  }

  std::size_t events_;
  std::vector<CallNode> nodes_;
  absl::flat_hash_map<RowKey, std::size_t> groups_;
  absl::flat_hash_map<std::pair<std::size_t, const Function*>, std::size_t> children_;
  CallerNodes<std::size_t> ends_;
};

}  // namespace

std::vector<CallNode> build_call_tree(const Profile& profile, const Grouping& groups,
                                      Direction direction) {
  TreeBuilder builder(profile.columns.size());
  for (const Entry& entry : profile.entries) {
    std::size_t node = groups.has_groups() ? builder.group(group_of(entry, groups)) : 0;
    if (direction == Direction::kCallees) {
      node = builder.descend(builder.descend(node, entry.callers), *entry.site);
    } else {
      for_each_frame(entry, [&](const Frame& frame, const Site&) {
        node = builder.child(node, frame.function);
      });
    }
    builder.charge(node, entry);
  }
  return builder.finish();
}

std::vector<CallBlock> build_call_graph(const Profile& profile, const Grouping& grouping) {
  std::vector<CallBlock> blocks;
  absl::flat_hash_map<RowKey, std::size_t> index;
  std::vector<Row> functions = aggregate(profile, grouping);
  std::ranges::sort(functions, [](const Row& a, const Row& b) {
    return comes_before(a.key, a.costs, b.key, b.costs);
  });
  for (Row& row : functions) {
    index[row.key] = blocks.size();
    blocks.push_back({std::move(row)});
  }
  struct Edge {
    Costs costs;
    const Entry* last_counted = nullptr;
  };
  absl::flat_hash_map<std::pair<std::size_t, std::size_t>, Edge> edges;
  for (const Entry& entry : profile.entries) {
    RowKey key = group_of(entry, grouping);
    std::optional<std::size_t> callee;
    for_each_frame(entry, [&](const Frame& frame, const Site& site) {
      key.image = site.image;
      key.function = frame.function;
      const std::size_t caller = index.at(key);
      if (callee) {
        Edge& edge = edges[{caller, *callee}];
        edge.costs.resize(profile.columns.size());
        if (std::exchange(edge.last_counted, &entry) != &entry)
          edge.costs[entry.column] += entry.cost;
      }
      callee = caller;
    });
  }
  for (const auto& [ends, edge] : edges) {
    blocks[ends.first].callees.push_back({blocks[ends.second].function.key, edge.costs});
    blocks[ends.second].callers.push_back({blocks[ends.first].function.key, edge.costs});
  }
  for (CallBlock& block : blocks) {
    sort_rows(block.callers, {}, true);  // so that the costliest stand next to the function
    sort_rows(block.callees, {}, false);
  }
  return blocks;
}

}  // namespace opsample
