// The tree of calls, from the roots down or from the leaves up; and the same as folded lines.

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/cli/console.h"
#include "libsample/render/labels.h"
#include "opreport/call_reports.h"
#include "opreport/export/data_fields.h"
#include "opreport/text/columns.h"

namespace opsample {
namespace {

struct ShownNode {
  const CallNode* node;
  std::size_t depth;
  Costs own;  // what this row adds to the report's total
};

std::vector<ShownNode> prune(const std::vector<CallNode>& tree, const Layout& layout,
                             double threshold) {
  std::vector<ShownNode> shown;
  walk_tree(tree, [&](const CallNode& node, std::size_t depth) {
    if (!reaches(node.inclusive, tree.front().inclusive, threshold)) return false;
    const bool is_sampled_function =
        node.key.function != nullptr &&
        depth == (tree[tree.front().children.front()].key.function == nullptr ? 1 : 0);
    const Costs none(node.self.size());
    shown.push_back({&node, depth,
                     layout.direction == Direction::kCallees ? node.self
                     : is_sampled_function                   ? node.inclusive
                                                             : none});
    return true;
  });
  return shown;
}

std::string tree_text(const Profile& profile, const std::vector<ShownNode>& shown,
                      const Costs& total, const Layout& layout, const Grouping& groups) {
  const bool has_self = layout.direction == Direction::kCallees;
  TextLine titles;
  for (std::size_t i = 0; i < total.size(); ++i) {
    titles.add(profile.columns[i].shows_time ? count_title(profile.columns[i]) : "inclusive", 11);
    titles.add("%", 9);
    if (has_self) {
      for (const char* title : {"self", "%"}) titles.add(title, 9);
    }
  }
  titles.add("image name", 25);
  titles.add(has_self ? "calls" : "called from", 0);
  std::string text = layout.header ? titles.finish() : "";

  for (const auto& [node, depth, own] : shown) {
    TextLine line;
    for (std::size_t i = 0; i < total.size(); ++i) {
      line.add(count_label(profile.columns[i], node->inclusive[i]), 11);
      line.add(percent_label(node->inclusive[i].weight, total[i].weight), 9);
      if (has_self) line.add_cost(profile.columns[i], node->self[i], total[i]);
    }
    const Function* function = node->key.function;
    line.add(function == nullptr || is_stand_in(*function)
                 ? ""
                 : image_label(*node->key.image, layout.full_paths),
             25);
    line.add(std::string(depth, ' ') + node_label(node->key, groups) +
                 (function != nullptr && function->is_inlined ? " (inlined)" : ""),
             0);
    text += line.finish();
  }
  return text;
}

std::string tree_data(const Profile& profile, const std::vector<ShownNode>& shown, const Costs& sum,
                      const Layout& layout, const Grouping& groups) {
  Document document{profile, sum};
  std::vector<const ShownNode*> path;
  for (const ShownNode& row : shown) {
    path.resize(row.depth);
    path.push_back(&row);
    for (std::size_t event = 0; event < sum.size(); ++event) {
      if (row.node->inclusive[event].is_zero()) continue;
      Fields& fields = document.add_row(event);
      fields.add("node", static_cast<std::uint64_t>(&row - shown.data()));
      fields.add("parent", row.depth == 0
                               ? std::nullopt
                               : std::optional<std::uint64_t>(path[row.depth - 1] - shown.data()));
      add_group_fields(fields, path.front()->node->key, groups);
      add_function_fields(fields, row.node->key.function);
      fields.add_cost(row.own[event]);
      fields.add_cost(row.node->inclusive[event], "inclusive_samples", "inclusive_weight");
    }
  }
  return data_text(document, layout.format);
}

}  // namespace

Grouping top_groups(const Profile& profile, const Layout& layout) {
  Grouping groups = layout.grouping;
  const CodeImage* first = profile.entries.front().task->application;
  groups.application &= std::ranges::any_of(
      profile.entries, [&](const Entry& entry) { return entry.task->application != first; });
  return groups;
}

std::string node_label(const RowKey& key, const Grouping& groups) {
  return key.function != nullptr ? frame_label(*key.function) : group_label(key, groups);
}

Rendered tree_report(const Profile& profile, const Layout& layout, double threshold) {
  const Grouping groups = top_groups(profile, layout);
  const std::vector<CallNode> tree = build_call_tree(profile, groups, layout.direction);
  const std::vector<ShownNode> shown =
      prune(tree, layout, layout.has_threshold ? threshold : kDefaultTreeThreshold);
  Costs sum(profile.columns.size());
  for (const ShownNode& row : shown) add_costs(sum, row.own);
  if (layout.format != Format::kText) return {tree_data(profile, shown, sum, layout, groups), sum};
  // A pruned callee is still within its caller's inclusive cost.
  Costs on_top(sum.size());
  for (const ShownNode& row : shown) {
    if (row.depth == 0) add_costs(on_top, row.node->inclusive);
  }
  if (!layout.has_threshold && shown.size() + 1 < tree.size()) {
    notice(fmt::format("calls under {}% are left out; --threshold=0 shows them",
                       kDefaultTreeThreshold));
  }
  constexpr std::size_t kLongName = 200;
  if (std::ranges::any_of(shown, [](const ShownNode& row) {
        return row.node->key.function != nullptr && row.node->key.function->name.size() > kLongName;
      }))
    notice("--demangle=short leaves the types out of long names");
  return {tree_text(profile, shown, tree.front().inclusive, layout, groups), on_top};
}

std::string folded_text(const std::vector<CallNode>& tree, const Grouping& groups,
                        const std::function<std::string(const CallNode&)>& figures) {
  std::string text;
  std::string path;
  std::vector<std::size_t> lengths{0};  // of `path` up to each depth
  walk_tree(tree, [&](const CallNode& node, std::size_t depth) {
    lengths.resize(depth + 1);
    path.resize(lengths.back());
    std::string name = node_label(node.key, groups);
    std::ranges::replace(name, ';', ':');  // the format has no way to escape its separator
    path.append(depth == 0 ? "" : ";").append(name);
    lengths.push_back(path.size());
    if (const std::string end = figures(node); !end.empty())
      text.append(path).append(" ").append(end).append("\n");
    return true;
  });
  return text;
}

std::string folded_stacks(const Profile& profile, const Layout& layout) {
  const Grouping groups = top_groups(profile, layout);
  return folded_text(
      build_call_tree(profile, groups, layout.direction), groups, [&](const CallNode& node) {
        const std::uint64_t count = whole_count(profile.columns.front(), node.self.front());
        return count > 0 ? std::to_string(count) : "";
      });
}

}  // namespace opsample
