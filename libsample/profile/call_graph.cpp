#include "libsample/profile/call_graph.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

#include "libsample/profile/call_paths.h"

namespace opsample {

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
