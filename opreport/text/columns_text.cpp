// Tables of functions, addresses, lines and groups.

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/render/derived.h"
#include "libsample/render/labels.h"
#include "opreport/text/columns.h"

namespace opsample {
namespace {

class ColumnsPrinter {
 public:
  explicit ColumnsPrinter(const FlatReport& report)
      : report_(report),
        layout_(report.layout),
        columns_(name_columns(report)),
        running_(report.total.size()) {
    for (const Row& row : report.rows) {
      if (layout_.addresses && address_of(row) >> 32 != 0) address_digits_ = 16;
    }
  }

  std::string print() {
    std::string text = layout_.header ? titles() : "";
    for (const Row& row : report_.rows) {
      TextLine line;
      add_numbers(line, address_of(row), row.costs, report_.total, running_);
      for (std::size_t i = 0; i < row.inclusive.size(); ++i) {
        line.add(count_label(report_.profile.columns[i], row.inclusive[i]), 11);
        line.add(percent_label(row.inclusive[i].weight, report_.total[i].weight), 9);
      }
      for (const DerivedColumn& column : derived_) line.add(column.label(row.costs), 9);
      for (const NameColumn& column : columns_) line.add(column.cell(row.key), column.width);
      text += line.finish(destinations_note(row.destinations.of(0)));
      Costs running(row.costs.size());
      for (const Row& child : row.children) text += address_line(child, row.costs, running);
    }
    return text;
  }

 private:
  static std::uint64_t address_of(const Row& row) {
    if (row.key.function != nullptr && row.key.function->address)
      return raw(*row.key.function->address);
    return row.children.empty() ? 0 : row.children.front().key.site->shown_address();
  }

  std::string titles() const {
    TextLine line;
    if (layout_.addresses) line.add("vma", address_digits_ + 1);
    for (std::size_t i = 0; i < report_.total.size(); ++i) {
      line.add(count_title(report_.profile.columns[i]), 9);
      if (layout_.accumulated) line.add("cum. samples", 14);
      line.add("%", 9);
      if (layout_.accumulated) line.add("cum. %", 11);
    }
    for (std::size_t i = 0; layout_.grouping.children && i < report_.total.size(); ++i) {
      line.add("inclusive", 11);
      line.add("%", 9);
    }
    for (const DerivedColumn& column : derived_) line.add(fmt::format("{:>7}", column.title), 9);
    for (const NameColumn& column : columns_) line.add(column.title, column.width);
    return line.finish();
  }

  void add_numbers(TextLine& line, std::uint64_t address, const Costs& costs, const Costs& whole,
                   Costs& running) const {
    if (layout_.addresses) line.add(fmt::format("{:0{}x}", address, address_digits_), 9);
    add_costs(running, costs);
    for (std::size_t i = 0; i < costs.size(); ++i) {
      line.add(count_label(report_.profile.columns[i], costs[i]), 9);
      if (layout_.accumulated) line.add(count_label(report_.profile.columns[i], running[i]), 14);
      line.add(percent_label(costs[i].weight, whole[i].weight), 9);
      if (layout_.accumulated) line.add(percent_label(running[i].weight, whole[i].weight), 11);
    }
  }

  std::string address_line(const Row& row, const Costs& function, Costs& running) const {
    const Site& site = *row.key.site;
    TextLine line("  ");
    add_numbers(line, site.shown_address(), row.costs,
                layout_.global_percent ? report_.total : function, running);
    if (layout_.source_lines) line.add(line_cell(site.frames.front().position, layout_), 0);
    return line.finish();
  }

  const FlatReport& report_;
  const Layout& layout_;
  std::vector<NameColumn> columns_;
  std::vector<DerivedColumn> derived_ =
      layout_.is_for_converters() ? std::vector<DerivedColumn>() : derived_columns(report_.profile);
  Costs running_;
  std::size_t address_digits_ = 8;
};

}  // namespace

std::string columns_text(const FlatReport& report) { return ColumnsPrinter(report).print(); }

}  // namespace opsample
