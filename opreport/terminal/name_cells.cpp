#include "opreport/terminal/name_cells.h"

#include <algorithm>

#include "opreport/call_reports.h"

namespace opsample {
namespace {

constexpr std::size_t kLeastForAnImage = 13;

Cell image_cell_of(const CodeImage& image, const Layout& layout) {
  return {.text = image_label(image, layout.full_paths),
          .ink = Ink::kFaint,
          .identity = image.row.path};
}

}  // namespace

NameCells::NameCells(std::vector<NameColumn> columns, const Layout& layout)
    : columns_(std::move(columns)), layout_(layout) {
  std::ranges::stable_partition(columns_, [](const NameColumn& column) {
    return column.subject != NameColumn::Subject::kImage &&
           column.subject != NameColumn::Subject::kApplication;
  });
}

bool NameCells::has_code() const {
  return layout_.grouping.function || layout_.view == View::kLines;
}

TableColumn NameCells::column_for(const NameColumn& column) const {
  using Kind = TableColumn::Kind;
  using Need = TableColumn::Need;
  using Subject = NameColumn::Subject;
  const std::size_t width = layout_.presentation.width;
  const bool has_lines = layout_.view == View::kLines;
  switch (column.subject) {
    case Subject::kGroup: return {column.title, Kind::kName, Need::kAlways, width / 5};
    case Subject::kLine: return {"line", Kind::kName, Need::kAlways, width / 4};
    case Subject::kSource: return {"source", Kind::kText, Need::kAlways, width / 3};
    case Subject::kImage:
      return {"image", Kind::kName,
              has_lines || layout_.view == View::kCallGraph ? Need::kLittle
              : has_code()                                  ? Need::kSome
                                                            : Need::kAlways,
              kLeastForAnImage};
    case Subject::kApplication:
      return {"program", Kind::kName, has_code() ? Need::kSome : Need::kAlways, kLeastForAnImage};
    case Subject::kFunction: break;
  }
  TableColumn function = function_column("function", layout_.presentation);
  if (layout_.view == View::kCallGraph) function.least = width * 11 / 20;
  if (columns_.front().subject != Subject::kFunction) function.least = width * 3 / 10;
  return function;
}

Cell NameCells::cell_for(const NameColumn& column, const RowKey& key) const {
  using Subject = NameColumn::Subject;
  const bool lacks_line = layout_.view == View::kLines && !key.line.is_known();
  switch (column.subject) {
    case Subject::kFunction: return function_cell(*key.function);
    case Subject::kImage:
      return is_stand_in(*key.image) && has_code() ? Cell{} : image_cell_of(*key.image, layout_);
    case Subject::kApplication: return image_cell_of(*key.application, layout_);
    case Subject::kLine:
      if (lacks_line)
        return is_stand_in(*key.function) ? Cell{} : image_cell_of(*key.image, layout_);
      return {.text = column.cell(key), .identity = std::string(key.line.file)};
    case Subject::kSource:
      if (lacks_line) return layout_.grouping.function ? Cell{} : function_cell(*key.function);
      break;
    case Subject::kGroup: break;
  }
  return {column.cell(key)};
}

void NameCells::add_columns(std::vector<TableColumn>& columns) const {
  for (const NameColumn& column : columns_) columns.push_back(column_for(column));
}

void NameCells::add_cells(std::vector<Cell>& cells, const RowKey& key, const std::string& lead,
                          const std::string& tail) const {
  for (const NameColumn& column : columns_) {
    Cell& cell = cells.emplace_back(cell_for(column, key));
    if (column.subject != NameColumn::Subject::kFunction) continue;
    cell.lead = lead;
    cell.tail += tail;
  }
}

TreeCells::TreeCells(const std::vector<std::size_t>& depths, const Layout& layout,
                     const Grouping& groups)
    : layout_(layout), groups_(groups) {
  std::vector<bool> has_later_sibling(depths.size());
  std::vector<bool> is_met;  // by depth: a row, since the last one that was less deep
  for (std::size_t row = depths.size(); row-- > 0;) {
    is_met.resize(depths[row] + 1);
    has_later_sibling[row] = is_met.back();
    is_met.back() = true;
  }
  struct Level {
    std::string beneath;  // what its children's leads begin with
    bool has_had_a_child = false;
  };
  std::vector<Level> path(1);
  for (std::size_t row = 0; row < depths.size(); ++row) {
    path.resize(depths[row] + 1);
    const bool is_only_child =
        !std::exchange(path.back().has_had_a_child, true) && !has_later_sibling[row];
    const std::string start = path.back().beneath;
    leads_.push_back(start + (is_only_child ? "" : has_later_sibling[row] ? "├ " : "└ "));
    path.push_back({start + (is_only_child ? "" : has_later_sibling[row] ? "│ " : "  ")});
  }
}

void TreeCells::add_columns(std::vector<TableColumn>& columns) const {
  columns.push_back(function_column(layout_.direction == Direction::kCallees
                                        ? "function, above what it calls"
                                        : "function, above its callers",
                                    layout_.presentation));
  columns.back().least = layout_.presentation.width / 2;
  columns.push_back(
      {"image", TableColumn::Kind::kName, TableColumn::Need::kLittle, kLeastForAnImage});
}

void TreeCells::add_cells(std::vector<Cell>& cells, std::size_t row, const RowKey& key) const {
  cells.push_back(key.function != nullptr ? function_cell(*key.function)
                                          : Cell{group_label(key, groups_), Ink::kBold});
  cells.back().lead = leads_[row];
  const bool is_code = key.function != nullptr && !is_stand_in(*key.function);
  cells.push_back(is_code ? image_cell_of(*key.image, layout_) : Cell{});
}

}  // namespace opsample
