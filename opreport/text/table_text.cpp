#include "opreport/text/table_text.h"

#include <algorithm>

#include "libsample/base/format.h"
#include "opreport/text/columns.h"

namespace opsample {
namespace {

std::string plain_table(const std::vector<TableColumn>& columns,
                        std::vector<std::vector<std::string>> rows, bool with_titles) {
  constexpr std::size_t kWidest = 60;  // so that one very long name doesn't widen its whole column
  const auto is_figure = [&](std::size_t i) {
    return columns[i].kind == TableColumn::Kind::kFigure;
  };
  for (std::vector<std::string>& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (is_figure(i)) std::erase(row[i], ' ');
      if (is_figure(i) && row[i].empty()) row[i] = "0";
    }
  }
  if (with_titles) {
    rows.emplace(rows.begin());
    for (const TableColumn& column : columns) rows.front().push_back(column.title);
  }
  std::vector<std::size_t> widths(columns.size());
  for (const std::vector<std::string>& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i)
      widths[i] = std::clamp(row[i].size(), widths[i], kWidest);
  }
  std::string text;
  for (const std::vector<std::string>& row : rows) {
    TextLine line;
    for (std::size_t i = 0; i < row.size(); ++i)
      line.add(is_figure(i) ? fmt::format("{:>{}} ", row[i], widths[i])
                            : fmt::format("{:{}} ", row[i], widths[i]),
               0);
    text += line.finish();
  }
  return text;
}

}  // namespace

std::string table_text(const std::vector<TableColumn>& columns,
                       const std::vector<std::vector<std::string>>& rows, const Layout& layout) {
  if (!layout.presentation.is_terminal) return plain_table(columns, rows, layout.header);
  TextTable table(columns, layout.presentation);
  for (const std::vector<std::string>& row : rows) {
    std::vector<Cell> cells;
    for (const std::string& text : row) cells.push_back({text});
    table.add_row(std::move(cells));
  }
  return table.text(layout.header);
}

}  // namespace opsample
