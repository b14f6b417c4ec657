#include "opreport/text/flat_report.h"

#include "libsample/base/text.h"
#include "libsample/cli/console.h"

namespace opsample {

FlatReport make_flat_report(const Profile& profile, const Layout& layout, double threshold,
                            SourceFiles& sources) {
  std::vector<Row> rows = aggregate(profile, layout.grouping);
  const bool has_libraries = layout.view == View::kImages && layout.grouping.application;
  if (has_libraries) rows = nest(std::move(rows), [](RowKey& key) { key.image = nullptr; });
  if (layout.grouping.address)
    rows = nest(std::move(rows), [](RowKey& key) { key.site = nullptr; });

  const Costs total = profile.total();
  std::erase_if(rows, [&](const Row& row) { return !reaches(row.ranking(), total, threshold); });
  sort_rows(rows, layout.sort_keys, layout.reverse);
  Costs shown(profile.columns.size());
  for (Row& row : rows) {
    if (has_libraries)
      std::erase_if(row.children,
                    [&](const Row& child) { return !reaches(child.costs, total, threshold); });
    add_costs(shown, has_libraries ? sum_of(row.children, shown.size()) : row.costs);
    sort_rows(row.children, has_libraries ? layout.sort_keys : std::vector{SortKey::kAddress},
              has_libraries && layout.reverse);
  }
  if (has_libraries) std::erase_if(rows, [](const Row& row) { return row.children.empty(); });
  if (rows.empty()) notice("no row reaches the threshold; lower --threshold");
  return {profile, layout, sources, total, std::move(shown), std::move(rows)};
}

std::string_view source_text(const FlatReport& report, const RowKey& key) {
  if (!key.line.is_known()) return {};
  const SourceFile& file = report.sources.open(key.line.file, *key.image);
  return file.text ? trim(file.text->line(key.line.line)) : "";
}

}  // namespace opsample
