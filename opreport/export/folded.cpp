// A line for each stack, as flamegraph.pl and many other tools read it.

#include <algorithm>

#include "libsample/render/whole_counts.h"
#include "opreport/call_reports.h"

namespace opsample {

std::string folded_text(const CallTree& tree, const Grouping& groups,
                        const std::function<std::string(CallTree::Node)>& figures) {
  std::string text;
  std::string path;
  std::vector<std::size_t> lengths{0};  // of `path` up to each depth
  const auto add_line = [&](ListedNode row) {
    lengths.resize(row.depth + 1);
    path.resize(lengths.back());
    std::string name = node_label(tree.key(row.node), groups);
    std::ranges::replace(name, ';', ':');  // the format has no way to escape its separator
    path.append(row.depth == 0 ? "" : ";").append(name);
    lengths.push_back(path.size());
    if (const std::string end = figures(row.node); !end.empty())
      text.append(path).append(" ").append(end).append("\n");
  };
  walk_tree([&](CallTree::Node node) { return tree.children(node); }, add_line);
  return text;
}

std::string folded_stacks(const Profile& profile, const Layout& layout) {
  const Grouping groups = top_groups(profile, layout);
  const CallTree tree = build_call_tree(profile, groups, layout.direction);
  WholeCounts counts(profile.columns.front(), tree.inclusive(CallTree::kRoot).front());
  return folded_text(tree, groups, [&](CallTree::Node node) {
    const std::uint64_t count = counts.next(tree.self(node).front());
    return count > 0 ? std::to_string(count) : "";
  });
}

}  // namespace opsample
