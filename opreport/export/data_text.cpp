// The leaves of a report as JSON or CSV.

#include "libsample/base/format.h"
#include "opreport/export/data_fields.h"
#include "opreport/text/flat_report.h"

namespace opsample {
void add_code_fields(Fields& fields, const RowKey& key, const FlatReport& report) {
  const Layout& layout = report.layout;
  if (key.image == nullptr) return;
  fields.add_image(*key.image);
  if (layout.grouping.function) fields.add_function(*key.function);
  if (layout.grouping.function && layout.grouping.inlined)
    fields.add("inlined", key.function->is_inlined);
  if (key.site != nullptr) {
    fields.add_address("address", key.site->address);
    fields.add("offset", fmt::format("{:#x}", raw(key.site->offset)));
  }
  if (layout.view == View::kLines) {
    fields.add_line(key.line, *key.image);
    fields.add_text("source", source_text(report, key));

  } else if (layout.source_lines) {
    fields.add_line(
        key.site != nullptr ? key.site->frames.front().position : key.function->declared,
        *key.image);
    if (key.site != nullptr) fields.add_frames(*key.site);
  }
}

namespace {

void add_leaves(Document& document, const std::vector<Row>& rows, const FlatReport& report) {
  for (const Row& row : rows) {
    add_leaves(document, row.children, report);
    for (std::size_t event = 0; row.children.empty() && event < row.costs.size(); ++event) {
      if (row.ranking()[event].is_zero()) continue;
      Fields& fields = document.add_row(event);
      add_group_fields(fields, row.key, report.layout.grouping);
      add_code_fields(fields, row.key, report);
      fields.add_cost(row.costs[event]);
      document.add_ratios(row.costs);
      if (!row.inclusive.empty())
        fields.add_cost(row.inclusive[event], "inclusive_samples", "inclusive_weight");
      if (report.layout.own_code) fields.add_destinations(row.destinations.of(event));
    }
  }
}

}  // namespace

std::string data_text(const FlatReport& report) {
  Document document{report.profile, report.shown};
  add_leaves(document, report.rows, report);
  return data_text(document, report.layout.format);
}

}  // namespace opsample
