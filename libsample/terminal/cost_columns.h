#pragma once

// The figures of a table on a terminal.

#include "libsample/compare/comparison.h"
#include "libsample/terminal/text_table.h"

namespace opsample {

// A share and an amount for each of a profile's columns. The first has a bar.
class CostColumns {
 public:
  // `longest` is the weight that fills a bar. With `work_first`, the profile is one that
  // with_work_first() has made.
  CostColumns(const Profile& profile, std::uint64_t longest, const Presentation& presentation,
              bool work_first = false);

  const Costs& total() const { return total_; }

  // `share_title` says what kind of cost it is, where a table has several.
  void add_columns(std::vector<TableColumn>& columns, std::string_view share_title = "share") const;
  void add_cells(std::vector<Cell>& cells, CostsView costs) const {
    add_cells(cells, costs, total_);
  }
  void add_cells(std::vector<Cell>& cells, CostsView costs, CostsView whole) const;

  // One share, for a second kind of cost.
  Cell share_cell(CostsView costs) const;
  // Where a row's own cost went, if that is a notable part of it.
  Cell own_destinations_cell(const Destinations& destinations, CostsView self,
                             CostsView inclusive) const;

 private:
  const Profile& profile_;
  Costs total_;
  std::uint64_t longest_;
  std::size_t bar_width_;
  bool has_samples_;
  bool has_errors_;   // a column of their counts
  std::size_t main_;  // the column that shares are of
  std::size_t shown_ = total_.size();
};

// The old and the new amount, and the change with its mark and its bar.
class ChangeColumns {
 public:
  ChangeColumns(Unit unit, double largest, const Presentation& presentation);

  static void add_columns(std::vector<TableColumn>& columns);
  void add_cells(std::vector<Cell>& cells, const Change& change) const;

 private:
  Unit unit_;
  double largest_;
  std::size_t bar_width_;
};

// Where a row's cost went. Nothing is said of what is nearly all the row's own.
TableColumn destinations_column(bool are_causes = false);
Cell destinations_cell(const Destinations::Parts& parts);

// What was profiled, and where every stored sample went.
std::string terminal_header(const Profile& profile, const Costs& shown,
                            const Presentation& presentation);

}  // namespace opsample
