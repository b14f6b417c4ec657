#pragma once

#include <string>
#include <vector>

#include "libsample/profile/profile.h"
#include "libsample/terminal/presenter.h"

namespace opsample {

struct TableColumn {
  enum class Kind {
    kFigure,  // stands to the right, and is never cut
    kBar,     // stands to the left, and is never cut
    kName,    // says what the row is about; cut in the middle
    kText,    // cut at the end
    kNote,    // the same, but moves to a line beneath its row where there is no room beside it
  };
  // Where the columns don't fit, those of the later kinds go first.
  enum class Need { kAlways, kMuch, kSome, kLittle };

  std::string title;
  Kind kind = Kind::kFigure;
  Need need = Need::kAlways;
  std::size_t least = 0;  // to which it may be narrowed
};

struct Cell {
  std::string text{};
  Ink ink = Ink::kPlain;
  const Function* function = nullptr;  // whose name stands in place of the text
  std::string lead{};                  // before the text: a tree's lines
  std::string tail{};                  // after it, and never cut
  std::string identity{};              // what else tells it from others, such as a full path
};

// A table that fits a terminal's width. Rows that are about different things look different,
// however much has been cut from their names.
class TextTable {
 public:
  TextTable(std::vector<TableColumn> columns, const Presentation& presentation)
      : columns_(std::move(columns)), presentation_(presentation) {}

  void add_row(std::vector<Cell> cells);
  // A line across all columns. It is cut to the width.
  void add_line(std::string text, Ink ink = Ink::kFaint);

  std::string text(bool with_titles) const;

 private:
  struct TableRow {
    std::vector<Cell> cells;
    bool is_across = false;
  };
  class Drawing;

  std::vector<TableColumn> columns_;
  const Presentation& presentation_;
  std::vector<TableRow> rows_;
};

// For a column of functions, and a cell in it.
TableColumn function_column(std::string title, const Presentation& presentation);
Cell function_cell(const Function& function);

}  // namespace opsample
