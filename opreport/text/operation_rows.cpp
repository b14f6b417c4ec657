#include "opreport/text/operation_rows.h"

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/render/labels.h"
#include "opreport/export/data_fields.h"
#include "opreport/text/columns.h"
#include "opreport/text/flat_report.h"

namespace opsample {

OperationRows operation_rows(const Profile& profile, const Layout& layout, double threshold) {
  OperationRows rows{group_operations(profile, layout.grouping), Costs(1)};
  const std::uint64_t total = profile.total().front().weight;
  std::erase_if(rows.groups, [&](const OperationGroup& group) {
    return percent_of(group.summary.cost().weight, total) < threshold;
  });
  if (layout.reverse) std::ranges::reverse(rows.groups);
  rows.rest = cut_to_rows(rows.groups, layout,
                          [](const OperationGroup& group) { return Costs{group.summary.cost()}; });
  for (const OperationGroup& group : rows.groups) rows.shown.front() += group.summary.cost();
  if (layout.format == Format::kText) add_costs(rows.shown, rows.rest.costs);
  return rows;
}

void add_summary_fields(Fields& fields, const OperationSummary& summary,
                        std::string_view count_key) {
  fields.add(count_key, summary.sums().calls);
  fields.add("errors", summary.errors());
  fields.add("unfinished", summary.unfinished());
  fields.add("bytes", summary.sums().bytes);
  fields.add_cost(summary.cost());
  fields.add("p50_ns", summary.percentile(50).count());
  fields.add("p99_ns", summary.percentile(99).count());
  fields.add("max_ns", summary.sums().longest.count());
  fields.add_text("outcomes", outcomes_label(summary));
  std::vector<Fields> errors;
  for (const auto& [name, calls] : summary.errors_by_name()) {
    errors.emplace_back().add_text("name", name);
    errors.back().add(count_key, calls);
  }
  fields.add("errors_by_name", std::move(errors));
}

void add_operation_rows(Document& document, const OperationRows& rows, const Grouping& grouping,
                        std::string_view count_key) {
  for (const auto& [key, summary] : rows.groups) {
    Fields& fields = document.add_row(0);
    add_group_fields(fields, key, grouping);
    add_summary_fields(fields, summary, count_key);
  }
}

std::string time_cell(Nanoseconds time) {
  return duration_label(static_cast<std::uint64_t>(time.count()));
}

std::string outcomes_label(const OperationSummary& summary) {
  std::vector<std::string> parts;
  for (const auto& [name, calls] : summary.errors_by_name())
    parts.push_back(fmt::format("{} {}", calls, printable(name)));
  if (summary.unfinished() > 0) parts.push_back(fmt::format("{} unfinished", summary.unfinished()));
  return join(parts, ", ");
}

std::string operations_text(const Profile& profile, const OperationRows& rows, const Layout& layout,
                            const std::string& count_title) {
  using enum TableColumn::Kind;
  using enum TableColumn::Need;
  std::vector<TableColumn> columns{{"share", kFigure, kLittle},
                                   {"time"},
                                   {count_title},
                                   {"errors", kFigure, kLittle},
                                   {"bytes", kFigure, kMuch},
                                   {"p50", kFigure, kSome},
                                   {"p99", kFigure, kSome},
                                   {"max", kFigure, kMuch}};
  std::vector<NameColumn> names = group_columns(layout.grouping, {});
  if (layout.grouping.application) {
    names.insert(names.begin(),
                 {NameColumn::Subject::kApplication, "application", 0, [&](const RowKey& key) {
                    return image_label(*key.application, layout.full_paths);
                  }});
  }
  for (const NameColumn& name : names)
    columns.push_back({name.title, kName, kAlways, name.title == "target" ? 28U : 18U});
  columns.push_back({"", kNote, kMuch, 16});
  const std::uint64_t total = profile.total().front().weight;
  std::vector<std::vector<std::string>> cells;
  for (const auto& [key, summary] : rows.groups) {
    const OperationSums& sums = summary.sums();
    cells.push_back(
        {fmt::format("{:.1f}%", percent_of(summary.cost().weight, total)), time_cell(sums.total),
         std::to_string(sums.calls), summary.errors() > 0 ? std::to_string(summary.errors()) : "",
         sums.bytes > 0 ? format_amount(static_cast<double>(sums.bytes), Unit::kBytes) : "",
         time_cell(summary.percentile(50)), time_cell(summary.percentile(99)),
         time_cell(sums.longest)});
    for (const NameColumn& name : names) cells.back().push_back(name.cell(key));
    cells.back().push_back(outcomes_label(summary));
  }
  const std::string rest = rest_label(profile, rows.rest);
  return table_text(columns, cells, layout) +
         (rest.empty() ? "" : layout.presentation.line(rest, Ink::kFaint));
}

Rendered syscalls_report(const Profile& profile, const Layout& layout, double threshold) {
  const OperationRows rows = operation_rows(profile, layout, threshold);
  if (layout.format == Format::kText) {
    return {operations_text(profile, rows, layout, "calls"),
            rows.shown,
            {fmt::format("{}--syscalls --own-code --lines shows who made the calls",
                         layout.grouping.target
                             ? ""
                             : "--group-by=syscall,target splits them by file and socket, and ")}};
  }
  Document document{profile, rows.shown};
  add_operation_rows(document, rows, layout.grouping, "calls");
  return {data_text(document, layout.format), rows.shown};
}

}  // namespace opsample
