#pragma once

#include "libsample/query/comparison_options.h"
#include "libsample/query/growth_limit.h"
#include "opreport/text/columns.h"
#include "opreport/text/flat_report.h"

namespace opsample {

// The rows of one event of a comparison: a table's, or a tree's nodes with parents first.
struct DiffTable {
  const ComparedEvent& event;
  std::vector<ChangedRow> rows{};
  std::vector<ChangedRow> rest{};           // what --rows has cut off
  std::optional<std::size_t> first_idle{};  // where idle waits have been put last
};

struct DiffReport {
  const ComparisonRequest& request;
  const Comparison& comparison;
  FlatReport names;  // what the columns that name the rows go by
  Grouping groups;   // at the top of a tree
  std::vector<DiffTable> tables;

  const Layout& layout() const { return names.layout; }
};

// Throws for a report that can't be made of a comparison.
Layout layout_for_comparison(Layout layout, const ComparisonRequest& request);

DiffReport make_diff_report(const ComparisonRequest& request, const Comparison& comparison,
                            const Layout& layout, SourceFiles& sources);

// For --fail-above.
int exit_status_of(const DiffReport& report);

// What a table's rows are about; none for a tree.
std::vector<NameColumn> diff_columns(const DiffReport& report);

std::string diff_text(const DiffReport& report);
std::string diff_data(const DiffReport& report);  // JSON or CSV

// These two take the first event.
std::string diff_flame_graph(const DiffReport& report);
std::string diff_folded_stacks(const DiffReport& report);

}  // namespace opsample
