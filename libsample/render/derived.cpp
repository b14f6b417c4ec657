#include "libsample/render/derived.h"

#include <algorithm>

#include "libsample/base/format.h"

namespace opsample {

std::optional<double> DerivedColumn::value(const Costs& costs) const {
  constexpr std::uint64_t kFewestSamples = 10;
  const Cost below = costs[denominator];
  if (below.samples < kFewestSamples || below.weight == 0) return std::nullopt;
  return (ratio->is_percent ? 100 : 1) * static_cast<double>(costs[numerator].weight) /
         static_cast<double>(below.weight);
}

std::string DerivedColumn::label(const Costs& costs) const {
  const auto figure = value(costs);
  return figure ? fmt::format("{:7.2f}", *figure) : "      -";
}

std::vector<DerivedColumn> derived_columns(const Profile& profile) {
  const auto& events = profile.columns;
  const auto index_of = [&](std::string_view name) {
    const auto found =
        std::ranges::find_if(events, [&](const Column& event) { return event.row.name == name; });
    return static_cast<std::size_t>(found - events.begin());
  };
  std::vector<DerivedColumn> columns;
  for (const Ratio& ratio : kRatios) {
    const DerivedColumn column{&ratio, index_of(ratio.numerator), index_of(ratio.denominator)};
    if (std::max(column.numerator, column.denominator) == events.size()) continue;
    const EventRow& above = events[column.numerator].row;
    const EventRow& below = events[column.denominator].row;
    if (above.kernel == below.kernel && above.user == below.user) columns.push_back(column);
  }
  return columns;
}

}  // namespace opsample
