// The tree of calls, from the roots down or from the leaves up.

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/render/labels.h"
#include "opreport/call_reports.h"
#include "opreport/export/data_fields.h"
#include "opreport/terminal/terminal_tables.h"
#include "opreport/text/columns.h"

namespace opsample {
namespace {

// What a row adds to the report's total. In an inverted tree, the samples fell in the top
// functions.
Costs own_cost(const CallTree& tree, ListedNode row, const Layout& layout, const Grouping& groups) {
  if (layout.direction == Direction::kCallees) return tree.self(row.node);
  const CostsView inclusive = tree.inclusive(row.node);
  return groups.is_top_function(row.depth) ? Costs(inclusive.begin(), inclusive.end())
                                           : Costs(inclusive.size());
}

std::string tree_text(const Profile& profile, const CallTree& tree,
                      const std::vector<ListedNode>& nodes, const Layout& layout,
                      const Grouping& groups) {
  const bool has_self = layout.direction == Direction::kCallees;
  const CostsView total = tree.inclusive(CallTree::kRoot);
  TextLine titles;
  for (std::size_t i = 0; i < total.size(); ++i) {
    titles.add(profile.columns[i].shows_weight() ? count_title(profile.columns[i]) : "inclusive",
               11);
    titles.add("%", 9);
    if (has_self) {
      for (const char* title : {"self", "%"}) titles.add(title, 9);
    }
  }
  titles.add("image name", 25);
  titles.add(has_self ? "calls" : "called from", 0);
  std::string text = layout.header ? titles.finish() : "";

  for (const auto& [node, depth] : nodes) {
    TextLine line;
    const CostsView inclusive = tree.inclusive(node);
    const Costs self = tree.self(node);
    for (std::size_t i = 0; i < total.size(); ++i) {
      line.add(count_label(profile.columns[i], inclusive[i]), 11);
      line.add(percent_label(inclusive[i].weight, total[i].weight), 9);
      if (has_self) line.add_cost(profile.columns[i], self[i], total[i]);
    }
    const Function* function = tree.function(node);
    line.add(function == nullptr || is_stand_in(*function)
                 ? ""
                 : image_label(*function->image, layout.full_paths),
             25);
    line.add(std::string(depth, ' ') + node_label(tree.key(node), groups) +
                 (function != nullptr && function->is_inlined ? " (inlined)" : ""),
             0);
    text += line.finish(destinations_note(tree.destinations(node).of(0)));
  }
  return text;
}

Rendered tree_data(const Profile& profile, const CallTree& tree,
                   const std::vector<ListedNode>& nodes, const Layout& layout,
                   const Grouping& groups) {
  Document document{profile, Costs(profile.columns.size())};
  std::vector<std::uint64_t> path;
  for (std::uint64_t number = 0; number < nodes.size(); ++number) {
    const auto [node, depth] = nodes[number];
    path.resize(depth);
    path.push_back(number);
    const Costs own = own_cost(tree, nodes[number], layout, groups);
    add_costs(document.shown, own);
    for (std::size_t event = 0; event < own.size(); ++event) {
      if (tree.inclusive(node)[event].is_zero()) continue;
      Fields& fields = document.add_row(event);
      fields.add("node", number);
      fields.add("parent", depth == 0 ? std::nullopt : std::optional(path[depth - 1]));
      add_group_fields(fields, tree.key(nodes[path.front()].node), groups);
      add_function_fields(fields, tree.function(node));
      fields.add_cost(own[event]);
      fields.add_cost(tree.inclusive(node)[event], "inclusive_samples", "inclusive_weight");
      if (layout.own_code) fields.add_destinations(tree.destinations(node).of(event));
    }
  }
  return {data_text(document, layout.format), document.shown};
}

}  // namespace

Grouping top_groups(const Profile& profile, const Layout& layout) {
  Grouping groups = layout.grouping;
  groups.application &= std::ranges::any_of(profile.entries, [&](const Entry& entry) {
    return entry.task->application != profile.entries.front().task->application;
  });
  return groups;
}

std::string node_label(const RowKey& key, const Grouping& groups) {
  return key.function != nullptr ? frame_label(*key.function) : group_label(key, groups);
}

Rendered tree_report(const Profile& profile, const Layout& layout, double threshold) {
  constexpr std::size_t kLongName = 200;
  if (!layout.has_threshold) threshold = kDefaultTreeThreshold;
  const Grouping groups = top_groups(profile, layout);
  const CallTree tree = build_call_tree(profile, groups, layout.direction, threshold);
  const auto is_shown = [&](CallTree::Node node) {
    return reaches(tree.inclusive(node), tree.inclusive(CallTree::kRoot), threshold);
  };
  std::vector<ListedNode> nodes;
  walk_tree([&](CallTree::Node node) { return tree.children(node, is_shown); },
            [&](ListedNode row) { nodes.push_back(row); });
  // A pruned callee is still within its caller's inclusive cost.
  Rendered report{"", Costs(profile.columns.size())};
  for (const ListedNode& row : nodes) {
    if (row.depth == 0) add_costs(report.shown, tree.inclusive(row.node));
  }
  if (!layout.has_threshold && nodes.size() + 1 < tree.size())
    report.hints.push_back(
        fmt::format("calls under {}% are left out; --threshold=0 shows them", threshold));

  Rest rest{.is_self = true};
  for (const ListedNode& row : cut_to_highest(
           nodes, layout.presentation.rows.value_or(nodes.size()), [&](CallTree::Node node) {
             return static_cast<double>(tree.inclusive(node).front().weight);
           })) {
    ++rest.rows;
    if (layout.direction == Direction::kCallees) add_costs(rest.costs, tree.self(row.node));
  }
  if (layout.format != Format::kText) return tree_data(profile, tree, nodes, layout, groups);
  const bool is_terminal = layout.presentation.is_terminal;
  if (!is_terminal && std::ranges::any_of(nodes, [&](const ListedNode& row) {
        return tree.function(row.node) != nullptr &&
               tree.function(row.node)->name.size() > kLongName;
      }))
    report.hints.emplace_back("--demangle=short leaves the types out of long names");
  report.body = (is_terminal ? terminal_tree : tree_text)(profile, tree, nodes, layout, groups) +
                rest_line(profile, rest, layout);
  return report;
}

}  // namespace opsample
