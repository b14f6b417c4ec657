// A comparison as JSON or CSV.

#include "libsample/render/change_labels.h"
#include "opreport/diff/diff_report.h"
#include "opreport/export/data_fields.h"

namespace opsample {

std::string diff_data(const DiffReport& report) {
  const Layout& layout = report.layout();
  const bool is_tree = layout.view == View::kTree;
  Document document = comparison_document(report.comparison);
  for (const auto& [event, rows, rest, first_idle] : report.tables) {
    std::vector<std::uint64_t> path;
    for (const ChangedRow& row : rows) {
      Fields& fields = document.add_row(event.in_new);
      Change own = row.self;
      if (is_tree) {
        path.resize(row.depth);
        path.push_back(static_cast<std::uint64_t>(&row - rows.data()));
        fields.add("node", path.back());
        fields.add("parent", row.depth == 0 ? std::nullopt : std::optional(path[row.depth - 1]));
        add_group_fields(fields, rows[path.front()].key, report.groups);
        add_function_fields(fields, row.key.function);
        // In an inverted tree, the samples fell in the top functions.
        if (layout.direction == Direction::kCallers)
          own = report.groups.is_top_function(row.depth) ? row.inclusive : Change{};
      } else {
        add_group_fields(fields, row.key, layout.grouping);
        add_code_fields(fields, row.key, report.names);
      }
      add_change(fields, own, event);
      if (layout.grouping.children) add_change(fields, row.inclusive, event, kInclusiveChange);
      if (layout.own_code) fields.add_destinations(row.destinations);
      document.shown[event.in_new] += own.new_cost;
    }
  }
  return data_text(document, layout.format);
}

}  // namespace opsample
