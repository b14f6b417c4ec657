// OProfile's blocks: each function between its callers and its callees.

#include "libsample/render/labels.h"
#include "opreport/call_reports.h"
#include "opreport/export/data_fields.h"
#include "opreport/terminal/terminal_tables.h"
#include "opreport/text/columns.h"

namespace opsample {
namespace {

std::string graph_text(const std::vector<CallBlock>& blocks, const FlatReport& report) {
  const std::vector<NameColumn> columns = name_columns(report);
  const std::size_t events = report.total.size();
  const auto row_text = [&](const Row& row, const Costs& group, std::string_view indent,
                            std::string_view suffix, std::string_view note = "") {
    const Costs& whole = report.layout.global_percent ? report.total : group;
    TextLine line(indent);
    for (std::size_t i = 0; i < events; ++i)
      line.add_cost(report.profile.columns[i], row.costs[i], whole[i]);
    for (const NameColumn& column : columns)
      line.add(column.cell(row.key).append(&column == &columns.back() ? suffix : ""), column.width);
    return line.finish(note);
  };
  const std::string rule = std::string(79, '-') + "\n";
  TextLine titles;
  for (std::size_t i = 0; i < events; ++i) {
    titles.add(count_title(report.profile.columns[i]), 9);
    titles.add("%", 9);
  }
  for (const NameColumn& column : columns) titles.add(column.title, column.width);
  std::string text = report.layout.header ? titles.finish() + rule : "";
  for (const CallBlock& block : blocks) {
    const Costs incoming = sum_of(block.callers, events);
    Costs outgoing = sum_of(block.callees, events);
    add_costs(outgoing, block.function.costs);
    for (const Row& caller : block.callers) text += row_text(caller, incoming, "  ", "");
    text += row_text(block.function, report.total, "", "",
                     destinations_note(block.function.destinations.of(0)));
    for (const Row& callee : block.callees) text += row_text(callee, outgoing, "  ", "");
    text += row_text(block.function, outgoing, "  ", " [self]") + rule;
  }
  return text;
}

std::vector<Fields> edge_fields(const std::vector<Row>& edges, std::size_t event) {
  std::vector<Fields> list;
  for (const Row& edge : edges) {
    if (edge.costs[event].is_zero()) continue;
    add_function_fields(list.emplace_back(), edge.key.function);
    list.back().add_cost(edge.costs[event]);
  }
  return list;
}

std::string graph_data(const std::vector<CallBlock>& blocks, const FlatReport& report) {
  Document document{report.profile, report.shown};
  for (const auto& [row, callers, callees] : blocks) {
    for (std::size_t event = 0; event < row.costs.size(); ++event) {
      if (row.inclusive[event].is_zero()) continue;
      Fields& fields = document.add_row(event);
      add_group_fields(fields, row.key, report.layout.grouping);
      add_function_fields(fields, row.key.function);
      fields.add_cost(row.costs[event]);
      fields.add_cost(row.inclusive[event], "inclusive_samples", "inclusive_weight");
      if (report.layout.own_code) fields.add_destinations(row.destinations.of(event));
      fields.add("callers", edge_fields(callers, event));
      fields.add("callees", edge_fields(callees, event));
    }
  }
  return data_text(document, report.layout.format);
}

}  // namespace

Rendered call_graph_report(const Profile& profile, const Layout& layout, double threshold,
                           SourceFiles& sources) {
  std::vector<CallBlock> blocks = build_call_graph(profile, layout.grouping);
  FlatReport report{profile, layout, sources, profile.total(), Costs(profile.columns.size()), {}};
  // The columns go by every function, since any of them may be a caller of one that is shown.
  for (const CallBlock& block : blocks) report.rows.push_back(block.function);
  std::erase_if(blocks, [&](const CallBlock& block) {
    return !reaches(block.function.inclusive, report.total, threshold);
  });
  Rest rest =
      cut_to_rows(blocks, layout, [](const CallBlock& block) { return block.function.costs; });
  rest.is_self = true;
  for (const CallBlock& block : blocks) add_costs(report.shown, block.function.costs);
  if (layout.format != Format::kText) return {graph_data(blocks, report), report.shown};
  return {(layout.presentation.is_terminal ? terminal_call_graph : graph_text)(blocks, report) +
              rest_line(profile, rest, layout),
          report.total};
}

}  // namespace opsample
