#pragma once

#include "libsample/terminal/text_table.h"
#include "opreport/text/columns.h"

namespace opsample {

// The columns that say what a table's rows are about, with the images last.
class NameCells {
 public:
  NameCells(std::vector<NameColumn> columns, const Layout& layout);

  void add_columns(std::vector<TableColumn>& columns) const;
  // `lead` and `tail` go around the function.
  void add_cells(std::vector<Cell>& cells, const RowKey& key, const std::string& lead = "",
                 const std::string& tail = "") const;

 private:
  bool has_code() const;
  TableColumn column_for(const NameColumn& column) const;
  Cell cell_for(const NameColumn& column, const RowKey& key) const;

  std::vector<NameColumn> columns_;
  const Layout& layout_;
};

// The same for the rows of a tree, which are given by their depths, parents first. A row is
// indented only where its parent has several, so that a long chain of calls takes no room.
class TreeCells {
 public:
  TreeCells(const std::vector<std::size_t>& depths, const Layout& layout, const Grouping& groups);

  void add_columns(std::vector<TableColumn>& columns) const;
  void add_cells(std::vector<Cell>& cells, std::size_t row, const RowKey& key) const;

 private:
  std::vector<std::string> leads_;
  const Layout& layout_;
  const Grouping& groups_;
};

}  // namespace opsample
