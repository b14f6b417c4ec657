// The reports that are one table, in whichever form is asked for.

#include "opreport/call_reports.h"
#include "opreport/terminal/terminal_tables.h"
#include "opreport/text/hints.h"

namespace opsample {

Rendered table_report(const Profile& profile, const Layout& layout, double threshold,
                      SourceFiles& sources) {
  const FlatReport report = make_flat_report(profile, layout, threshold, sources);
  std::vector<std::string> hints = hints_for(report);
  if (layout.format != Format::kText) return {data_text(report), report.shown, std::move(hints)};
  const std::string body = layout.presentation.is_terminal ? terminal_table(report)
                           : layout.view == View::kImages  ? images_text(report)
                                                           : columns_text(report);
  // A sample whose own row is left out may well be in its callers' rows.
  Costs shown = layout.grouping.children ? report.total : report.shown;
  if (!layout.grouping.children) add_costs(shown, report.rest.costs);
  return {body + rest_line(profile, report.rest, layout), std::move(shown), std::move(hints)};
}

}  // namespace opsample
