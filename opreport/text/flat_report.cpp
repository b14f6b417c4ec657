#include "opreport/text/flat_report.h"

#include <algorithm>

#include "libsample/base/text.h"
#include "libsample/profile/waits.h"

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
  if (layout.work_first) {
    const auto idle = std::ranges::stable_partition(
        rows, [&](const Row& row) { return !is_idle_row(row.ranking(), total); });
    std::ranges::stable_sort(idle, std::greater{},
                             [](const Row& row) { return row.ranking()[1].weight; });
  }
  for (Row& row : rows) {
    if (has_libraries)
      std::erase_if(row.children,
                    [&](const Row& child) { return !reaches(child.costs, total, threshold); });
    sort_rows(row.children, has_libraries ? layout.sort_keys : std::vector{SortKey::kAddress},
              has_libraries && layout.reverse);
  }
  if (has_libraries) std::erase_if(rows, [](const Row& row) { return row.children.empty(); });
  const auto costs_of = [&](const Row& row) {
    return has_libraries ? sum_of(row.children, total.size()) : row.costs;
  };
  Rest rest = cut_to_rows(rows, layout, costs_of);
  rest.is_self = layout.grouping.children;
  if (has_libraries) {
    for (Row& row : rows) {
      const Rest within =
          cut_to_rows(row.children, layout, [](const Row& child) { return child.costs; });
      rest.rows += within.rows;
      add_costs(rest.costs, within.costs);
    }
  }
  Costs shown(total.size());
  for (const Row& row : rows) add_costs(shown, costs_of(row));
  return {profile, layout, sources, total, std::move(shown), std::move(rows), std::move(rest)};
}

std::string rest_line(const Profile& profile, const Rest& rest, const Layout& layout) {
  if (rest.rows == 0) return {};
  return layout.presentation.line(rest_label(profile, rest, layout.work_first ? 1 : 0),
                                  Ink::kFaint);
}

std::string_view source_text(const FlatReport& report, const RowKey& key) {
  if (!key.line.is_known()) return {};
  const SourceFile& file = report.sources.open(key.line.file, *key.image);
  return file.text ? trim(file.text->line(key.line.line)) : "";
}

}  // namespace opsample
