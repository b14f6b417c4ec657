#pragma once

#include <functional>
#include <string>
#include <vector>

#include "opreport/text/flat_report.h"

namespace opsample {

// Left-aligned cells as OProfile writes them: one space after an overlong cell, none at the end.
class TextLine {
 public:
  explicit TextLine(std::string_view indent = "") : text_(indent) {}

  void add(std::string_view cell, std::size_t width);
  void add_right(std::string_view cell, std::size_t width);
  void add_cost(const Column& event, Cost cost, Cost whole);
  // `note` follows the last cell.
  std::string finish(std::string_view note = "");

 private:
  std::string text_;
};

std::string line_cell(SourceLine line, const Layout& layout);

// A column that says what a row is about.
struct NameColumn {
  enum class Subject { kGroup, kLine, kImage, kApplication, kFunction, kSource };

  Subject subject;
  std::string title;
  std::size_t width;
  std::function<std::string(const RowKey&)> cell;
};

// Those that the layout asks for, without the ones that would say the same in every row.
// Those that say who, but for the application.
std::vector<NameColumn> group_columns(const Grouping& grouping, const std::vector<Row>& rows);
std::vector<NameColumn> name_columns(const FlatReport& report);

}  // namespace opsample
