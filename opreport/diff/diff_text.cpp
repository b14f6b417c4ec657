// A comparison as a table or a tree of text.

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/query/comparison_header.h"
#include "libsample/render/change_labels.h"
#include "libsample/render/labels.h"
#include "opreport/call_reports.h"
#include "opreport/diff/diff_report.h"
#include "opreport/terminal/terminal_tables.h"
#include "opreport/text/columns.h"

namespace opsample {
namespace {

constexpr std::size_t kAmountWidth = 8;

void add_names(TextLine& line, const ChangedRow& row, const std::vector<NameColumn>& columns,
               const DiffReport& report) {
  for (const NameColumn& column : columns) line.add(column.cell(row.key), column.width);
  if (columns.empty())
    line.add(std::string(row.depth, ' ') + node_label(row.key, report.groups), 0);
}

void add_figures(TextLine& line, const Change& change, Unit unit) {
  line.add_right(format_amount(change.old_mean, unit), kAmountWidth);
  line.add_right(format_amount(change.new_mean, unit), kAmountWidth);
  line.add_right(difference_label(change, unit), kAmountWidth + 1);
  line.add_right(percent_change_label(change), kAmountWidth);
  line.add(change.is_significant ? "*" : "", 2);
}

std::string table_text(const DiffTable& table, const DiffReport& report) {
  const Layout& layout = report.layout();
  const std::vector<NameColumn> columns = diff_columns(report);
  const Unit unit = report.comparison.row_of(table.event).unit;
  const Change& total = table.event.noise.total();
  const bool has_self = layout.grouping.children && layout.direction == Direction::kCallees;

  TextLine titles;
  const auto add_titles = [&](std::string_view part) {
    for (const char* side : {"old", "new"})
      titles.add_right(fmt::format("{}{}", side, part), kAmountWidth);
    titles.add_right("change", kAmountWidth + 1);
    titles.add_right("%", kAmountWidth);
    titles.add("", 2);
  };
  add_titles(layout.grouping.children ? " incl" : "");
  for (const char* title : {"old share", "new share"}) titles.add_right(title, kAmountWidth + 1);
  if (has_self) add_titles(" self");
  titles.add("", 1);
  for (const NameColumn& column : columns) titles.add(column.title, column.width);
  if (columns.empty()) titles.add(has_self ? "calls" : "called from", 0);

  std::string text = layout.header ? titles.finish() : "";
  for (const ChangedRow& row : table.rows) {
    TextLine line;
    const Change& change = row.ranking();
    add_figures(line, change, unit);
    line.add_right(
        fmt::format("{:.2f}%", percent_of(change.old_cost.weight, total.old_cost.weight)),
        kAmountWidth + 1);
    line.add_right(
        fmt::format("{:.2f}%", percent_of(change.new_cost.weight, total.new_cost.weight)),
        kAmountWidth + 1);
    if (has_self) add_figures(line, row.self, unit);
    line.add("", 1);
    add_names(line, row, columns, report);
    text += line.finish(destinations_note(row.destinations));
  }
  return text;
}

// The new side's figures, and by how much the share has changed.
std::string oprofile_text(const DiffTable& table, const DiffReport& report) {
  const std::vector<NameColumn> columns = diff_columns(report);
  const Change& total = table.event.noise.total();
  TextLine titles;
  for (const char* title : {"samples", "%"}) titles.add(title, 9);
  titles.add("diff %", 10);
  for (const NameColumn& column : columns) titles.add(column.title, column.width);
  std::string text = report.layout().header ? titles.finish() : "";
  for (const ChangedRow& row : table.rows) {
    const Change& change = row.ranking();
    const double before = percent_of(change.old_cost.weight, total.old_cost.weight);
    const double after = percent_of(change.new_cost.weight, total.new_cost.weight);
    TextLine line;
    line.add(std::to_string((after == 0 ? change.old_cost : change.new_cost).samples), 9);
    line.add(after == 0 ? "---" : percent_label(change.new_cost.weight, total.new_cost.weight), 9);
    line.add(after == 0    ? "---"
             : before == 0 ? "+++"
                           : fmt::format("{:+.4f}", 100 * (after / before - 1)),
             10);
    add_names(line, row, columns, report);
    text += line.finish(destinations_note(row.destinations));
  }
  return text;
}

// In an inverted tree, the samples fell in the top functions.
std::string rest_text(const DiffTable& table, const DiffReport& report) {
  const Layout& layout = report.layout();
  if (table.rest.empty()) return {};
  Change sum;
  for (const ChangedRow& row : table.rest) {
    const bool is_top = report.groups.is_top_function(row.depth);
    const Change own = layout.direction == Direction::kCallees ? row.self
                       : is_top                                ? row.inclusive
                                                               : Change{};
    sum.old_cost += own.old_cost;
    sum.new_cost += own.new_cost;
    sum.old_mean += own.old_mean;
    sum.new_mean += own.new_mean;
  }
  const std::string line =
      fmt::format("and {}: {}", counted(table.rest.size(), "more row"),
                  change_label(sum, report.comparison.row_of(table.event).unit));
  return layout.presentation.line(line, Ink::kFaint);
}

}  // namespace

std::vector<NameColumn> diff_columns(const DiffReport& report) {
  const Layout& layout = report.layout();
  if (layout.view == View::kTree) return {};
  std::vector<NameColumn> columns = name_columns(report.names);
  if (layout.view == View::kLines) {
    columns.back().cell = [&report, current = columns.back().cell](const RowKey& key) {
      const auto text = report.comparison.lines().old_text(key.line);
      return text && !text->empty() ? printable(*text) : current(key);
    };
  }
  return columns;
}

std::string diff_text(const DiffReport& report) {
  const Comparison& comparison = report.comparison;
  const Presentation& presentation = report.layout().presentation;
  const bool is_oprofiles = report.request.is_braced && !presentation.is_terminal;
  std::string text;
  if (report.layout().header) {
    for (const std::string& line :
         is_oprofiles ? header_lines(comparison.new_side(), comparison.new_side().total())
                      : comparison_header(report.request, comparison))
      text += presentation.is_terminal ? comparison_paragraph(line, presentation) : line + "\n";
    if (presentation.is_terminal && report.tables.size() == 1) text += "\n";
  }
  const auto body_of = presentation.is_terminal ? terminal_diff
                       : is_oprofiles           ? oprofile_text
                                                : table_text;
  for (const DiffTable& table : report.tables) {
    const std::string body = body_of(table, report) + rest_text(table, report);
    // The other two are its parts, and the header has their totals.
    if (report.request.new_side.wall_clock) return text + body;
    const std::string title = printable(comparison.row_of(table.event).name) + ":";
    if (report.tables.size() > 1) text += "\n" + presentation.line(title, Ink::kBold);
    text += body;
  }
  return text;
}

}  // namespace opsample
