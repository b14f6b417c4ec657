#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "libsample/events/ratios.h"
#include "libsample/events/topdown.h"
#include "libsample/profile/profile.h"

namespace opsample {

// A ratio whose two events the profile has.
struct RatioColumn {
  const Ratio* ratio;
  std::size_t numerator;
  std::size_t denominator;
};

std::vector<RatioColumn> ratio_columns(const Profile& profile);

// A top-down model whose events the profile has.
struct TopDownColumns {
  const TopDownModel* model;
  std::vector<std::size_t> columns;  // in the order of its events

  bool has_enough_samples(const Costs& costs) const;
  std::optional<TopDownShares> shares(const Costs& costs) const;
};

std::optional<TopDownColumns> topdown_columns(const Profile& profile);
// For the whole profile; none unless it has those events.
std::vector<std::string> topdown_lines(const Profile& profile);

// A figure that is worked out from several events: a ratio, or a top-down share.
struct DerivedColumn {
  std::string_view key;  // in JSON and CSV
  std::string_view title;
  // Nothing where the row has too few samples for it to mean much.
  std::function<std::optional<double>(const Costs&)> value;

  // Seven characters wide.
  std::string label(const Costs& costs) const;
};

std::vector<DerivedColumn> derived_columns(const Profile& profile);

}  // namespace opsample
