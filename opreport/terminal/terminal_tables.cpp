#include "opreport/terminal/terminal_tables.h"

#include <algorithm>
#include <cmath>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/waits.h"
#include "libsample/render/change_labels.h"
#include "libsample/terminal/cost_columns.h"
#include "opreport/terminal/name_cells.h"

namespace opsample {
namespace {

std::uint64_t longest_of(const std::vector<Row>& rows) {
  std::uint64_t longest = 0;
  for (const Row& row : rows) longest = std::max(longest, row.ranking().front().weight);
  return longest;
}

std::string idle_heading(const Profile& profile) {
  return lacks_causes(profile) ? "Other waits, whose causes were not recorded" : "Idle waits";
}

// Rows by function, line or group, and beneath them their addresses; or programs and their images.
class FlatTable {
 public:
  explicit FlatTable(const FlatReport& report)
      : report_(report),
        layout_(report.layout),
        costs_(report.profile, longest_of(report.rows), layout_.presentation, layout_.work_first),
        names_(layout_.view == View::kImages ? std::vector<NameColumn>() : name_columns(report),
               layout_),
        table_(columns(), layout_.presentation) {}

  std::string text() {
    Costs running(report_.total.size());
    bool is_among_idle = false;
    for (const Row& row : report_.rows) {
      if (layout_.work_first && !is_among_idle && is_idle_row(row.ranking(), report_.total)) {
        is_among_idle = true;
        table_.add_line(idle_heading(report_.profile), Ink::kBold);
      }
      add_costs(running, row.costs);
      add_row(row, running);
      const bool says_it_all = row.children.size() == 1 && layout_.view == View::kImages &&
                               row.children.front().key.image == row.key.application;
      for (const Row& child : says_it_all ? std::span<const Row>() : row.children)
        add_child(child, row);
    }
    return table_.text(layout_.header);
  }

 private:
  std::vector<TableColumn> columns() const {
    std::vector<TableColumn> all;
    costs_.add_columns(all, layout_.grouping.children ? "incl." : "share");
    if (layout_.grouping.children) all.push_back({"self"});
    if (layout_.accumulated) all.push_back({"cum."});
    for (const DerivedColumn& column : derived_)
      all.push_back(
          {std::string(column.title), TableColumn::Kind::kFigure, TableColumn::Need::kMuch});
    if (layout_.addresses) all.push_back({"address"});
    if (layout_.view == View::kImages)
      all.push_back(function_column("image", layout_.presentation));
    names_.add_columns(all);
    all.push_back(destinations_column(!layout_.own_code));
    return all;
  }

  std::vector<Cell> figures(const Row& row, const Costs& whole, const Costs& running) const {
    std::vector<Cell> cells;
    costs_.add_cells(cells, row.ranking(), whole);
    if (layout_.grouping.children) cells.push_back(costs_.share_cell(row.costs));
    if (layout_.accumulated) cells.push_back(running.empty() ? Cell{} : costs_.share_cell(running));
    for (const DerivedColumn& column : derived_)
      cells.push_back({std::string(trim(column.label(row.costs)))});
    return cells;
  }

  Cell image_cell(const CodeImage& image, std::string lead) const {
    return {.text = image_label(image, layout_.full_paths),
            .lead = std::move(lead),
            .identity = image.row.path};
  }

  void add_row(const Row& row, const Costs& running) {
    std::vector<Cell> cells = figures(row, report_.total, running);
    const auto address = row.key.function != nullptr ? row.key.function->address : std::nullopt;
    if (layout_.addresses) cells.push_back({address ? fmt::format("{:x}", raw(*address)) : ""});
    if (layout_.view == View::kImages)
      cells.push_back(image_cell(row.children.empty() ? *row.key.image : *row.key.application, ""));
    names_.add_cells(cells, row.key);
    const bool has_its_own_column = layout_.grouping.cause && !layout_.own_code;
    if (!has_its_own_column)
      cells.push_back(costs_.own_destinations_cell(row.destinations, row.costs, row.ranking()));
    table_.add_row(std::move(cells));
  }

  void add_child(const Row& child, const Row& parent) {
    std::vector<Cell> cells =
        figures(child, layout_.global_percent ? report_.total : parent.costs, {});
    for (Cell& cell : cells) cell.ink = Ink::kFaint;
    if (layout_.view == View::kImages) {
      cells.push_back(
          image_cell(*child.key.image, &child == &parent.children.back() ? "└ " : "├ "));
    } else {
      cells.push_back({fmt::format("{:x}", child.key.site->shown_address()), Ink::kFaint});
      if (layout_.source_lines && !layout_.grouping.has_groups())
        cells.push_back({line_cell(child.key.site->frames.front().position, layout_), Ink::kFaint});
    }
    table_.add_row(std::move(cells));
  }

  const FlatReport& report_;
  const Layout& layout_;
  std::vector<DerivedColumn> derived_ = derived_columns(report_.profile);
  CostColumns costs_;
  NameCells names_;
  TextTable table_;
};

}  // namespace

std::string terminal_table(const FlatReport& report) { return FlatTable(report).text(); }

std::string terminal_call_graph(const std::vector<CallBlock>& blocks, const FlatReport& report) {
  const Layout& layout = report.layout;
  const std::size_t events = report.total.size();
  std::uint64_t longest = 0;
  for (const CallBlock& block : blocks)
    longest = std::max(longest, block.function.inclusive.front().weight);
  const CostColumns costs(report.profile, longest, layout.presentation, layout.work_first);
  const NameCells names(name_columns(report), layout);
  std::vector<TableColumn> columns;
  costs.add_columns(columns);
  names.add_columns(columns);
  columns.push_back(destinations_column(!layout.own_code));
  TextTable table(std::move(columns), layout.presentation);
  const auto cells_of = [&](const Row& row, const Costs& group, const char* lead,
                            const char* tail) {
    std::vector<Cell> cells;
    costs.add_cells(cells, row.costs, layout.global_percent ? report.total : group);
    names.add_cells(cells, row.key, lead, tail);
    return cells;
  };
  // The edges that are too small to matter share a row.
  const auto add_edges = [&](const std::vector<Row>& edges, const Costs& group, const char* lead) {
    constexpr double kLeastShare = 2;
    const auto is_large = [&](const Row& edge) {
      return layout.has_threshold || reaches(edge.costs, group, kLeastShare);
    };
    const auto small =
        static_cast<std::size_t>(std::ranges::count_if(edges, std::not_fn(is_large)));
    Costs rest(events);
    for (const Row& edge : edges) {
      small < 2 || is_large(edge) ? table.add_row(cells_of(edge, group, lead, ""))
                                  : add_costs(rest, edge.costs);
    }
    if (small < 2) return;
    std::vector<Cell> cells;
    costs.add_cells(cells, rest, layout.global_percent ? report.total : group);
    cells.push_back({.text = counted(small, "other"), .ink = Ink::kFaint, .lead = lead});
    table.add_row(std::move(cells));
  };
  for (const CallBlock& block : blocks) {
    if (&block != blocks.data()) table.add_line("");
    Costs outgoing = sum_of(block.callees, events);
    add_costs(outgoing, block.function.costs);
    const Costs incoming = sum_of(block.callers, events);
    add_edges(block.callers, incoming, "  ← ");
    std::vector<Cell> own = cells_of(block.function, report.total, "", "");
    for (Cell& cell : own) cell.ink = cell.function != nullptr ? Ink::kBold : cell.ink;
    own.push_back(destinations_cell(block.function.destinations.of(layout.work_first ? 1 : 0)));
    table.add_row(std::move(own));
    add_edges(block.callees, outgoing, "  → ");
    if (!block.callees.empty() && !std::ranges::all_of(block.function.costs, &Cost::is_zero))
      table.add_row(cells_of(block.function, outgoing, "  → ", " [self]"));
  }
  return (layout.header
              ? layout.presentation.paragraph(
                    "Each function's own cost, between its callers (←) and its callees (→)",
                    Ink::kFaint)
              : "") +
         table.text(layout.header);
}

std::string terminal_tree(const Profile& profile, const CallTree& tree,
                          const std::vector<ListedNode>& nodes, const Layout& layout,
                          const Grouping& groups) {
  const bool has_self = layout.direction == Direction::kCallees;
  std::uint64_t longest = 0;
  for (const ListedNode& row : nodes)
    longest = std::max(longest, tree.inclusive(row.node).front().weight);
  const CostColumns costs(profile, longest, layout.presentation, layout.work_first);
  std::vector<std::size_t> depths;
  std::ranges::transform(nodes, std::back_inserter(depths), &ListedNode::depth);
  const TreeCells names(depths, layout, groups);
  std::vector<TableColumn> columns;
  costs.add_columns(columns, "incl.");
  if (has_self) columns.push_back({"self"});
  names.add_columns(columns);
  columns.push_back(destinations_column(!layout.own_code));
  TextTable table(std::move(columns), layout.presentation);
  for (std::size_t row = 0; row < nodes.size(); ++row) {
    const CallTree::Node node = nodes[row].node;
    std::vector<Cell> cells;
    costs.add_cells(cells, tree.inclusive(node));
    if (has_self) cells.push_back(costs.share_cell(tree.self(node)));
    names.add_cells(cells, row, tree.key(node));
    cells.push_back(costs.own_destinations_cell(tree.destinations(node), tree.self(node),
                                                tree.inclusive(node)));
    table.add_row(std::move(cells));
  }
  return table.text(layout.header);
}

std::string terminal_diff(const DiffTable& table, const DiffReport& report) {
  const Layout& layout = report.layout();
  const bool is_tree = layout.view == View::kTree;
  const bool has_self = layout.grouping.children && layout.direction == Direction::kCallees;
  const Unit unit = report.comparison.row_of(table.event).unit;
  double largest = 0;
  std::vector<std::size_t> depths;
  for (const ChangedRow& row : table.rows) {
    largest = std::max(largest, std::abs(row.ranking().difference()));
    depths.push_back(row.depth);
  }
  const ChangeColumns changes(unit, largest, layout.presentation);
  const NameCells names(diff_columns(report), layout);
  const TreeCells branches(depths, layout, report.groups);
  std::vector<TableColumn> columns;
  ChangeColumns::add_columns(columns);
  if (has_self)
    columns.push_back({"self  ", TableColumn::Kind::kFigure, TableColumn::Need::kLittle});
  is_tree ? branches.add_columns(columns) : names.add_columns(columns);
  columns.push_back(destinations_column(!layout.own_code));
  TextTable text(std::move(columns), layout.presentation);
  for (std::size_t index = 0; index < table.rows.size(); ++index) {
    const ChangedRow& row = table.rows[index];
    if (index == table.first_idle)
      text.add_line(idle_heading(report.comparison.joined()), Ink::kBold);
    std::vector<Cell> cells;
    changes.add_cells(cells, row.ranking());
    if (has_self) {
      cells.push_back({row.self.is_zero() ? ""
                                          : difference_label(row.self, unit) +
                                                (row.self.is_significant ? " *" : "  ")});
    }
    is_tree ? branches.add_cells(cells, index, row.key) : names.add_cells(cells, row.key);
    cells.push_back(destinations_cell(row.destinations));
    text.add_row(std::move(cells));
  }
  return text.text(layout.header);
}

}  // namespace opsample
