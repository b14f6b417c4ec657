#include "libsample/render/derived.h"

#include <algorithm>

#include "libsample/base/format.h"

namespace opsample {
namespace {

// Past the last if there is none.
std::size_t column_named(const Profile& profile, std::string_view name) {
  const auto found = std::ranges::find_if(
      profile.columns, [&](const Column& event) { return event.row.name == name; });
  return static_cast<std::size_t>(found - profile.columns.begin());
}

std::optional<double> value_of(const RatioColumn& column, const Costs& costs) {
  constexpr std::uint64_t kFewestSamples = 10;
  const Cost below = costs[column.denominator];
  if (below.samples < kFewestSamples || below.weight == 0) return std::nullopt;
  return (column.ratio->is_percent ? 100 : 1) *
         static_cast<double>(costs[column.numerator].weight) / static_cast<double>(below.weight);
}

}  // namespace

std::vector<RatioColumn> ratio_columns(const Profile& profile) {
  const auto& events = profile.columns;
  std::vector<RatioColumn> columns;
  for (const Ratio& ratio : kRatios) {
    const RatioColumn column{&ratio, column_named(profile, ratio.numerator),
                             column_named(profile, ratio.denominator)};
    if (std::max(column.numerator, column.denominator) == events.size()) continue;
    const EventRow& above = events[column.numerator].row;
    const EventRow& below = events[column.denominator].row;
    if (above.kernel == below.kernel && above.user == below.user) columns.push_back(column);
  }
  return columns;
}

// With 200, a share is within about a fifth of itself.
bool TopDownColumns::has_enough_samples(const Costs& costs) const {
  constexpr std::uint64_t kFewestSamples = 200;
  return costs[columns.front()].samples >= kFewestSamples;
}

std::optional<TopDownShares> TopDownColumns::shares(const Costs& costs) const {
  if (!has_enough_samples(costs)) return std::nullopt;
  std::vector<double> counts;
  for (const std::size_t column : columns)
    counts.push_back(static_cast<double>(costs[column].weight));
  return topdown_shares(*model, counts);
}

std::optional<TopDownColumns> topdown_columns(const Profile& profile) {
  for (const TopDownModel& model : topdown_models()) {
    TopDownColumns found{&model, {}};
    for (const TopDownEvent& event : model.events)
      found.columns.push_back(column_named(profile, name_of(model, event)));
    if (std::ranges::max(found.columns) < profile.columns.size()) return found;
  }
  return std::nullopt;
}

std::vector<std::string> topdown_lines(const Profile& profile) {
  const auto found = topdown_columns(profile);
  if (!found) return {};
  const Costs total = profile.total();
  return topdown_lines(*found->model, found->shares(total),
                       found->has_enough_samples(total)
                           ? kTopDownContradicts
                           : "there are too few samples; record for longer");
}

std::string DerivedColumn::label(const Costs& costs) const {
  const auto figure = value(costs);
  return figure ? fmt::format("{:7.2f}", *figure) : "      -";
}

std::vector<DerivedColumn> derived_columns(const Profile& profile) {
  std::vector<DerivedColumn> columns;
  for (const RatioColumn& column : ratio_columns(profile))
    columns.push_back({column.ratio->key, column.ratio->title, std::bind_front(value_of, column)});
  const auto topdown = topdown_columns(profile);
  for (std::size_t kind = 0; topdown && kind < kTopDownKinds.size(); ++kind) {
    columns.push_back({kTopDownKinds[kind].key, kTopDownKinds[kind].title,
                       [found = *topdown, kind](const Costs& costs) {
                         const auto shares = found.shares(costs);
                         return shares ? std::optional((*shares)[kind]) : std::nullopt;
                       }});
  }
  return columns;
}

}  // namespace opsample
