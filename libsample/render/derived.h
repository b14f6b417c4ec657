#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libsample/events/ratios.h"
#include "libsample/profile/profile.h"

namespace opsample {

// A ratio whose two events the profile has.
struct DerivedColumn {
  const Ratio* ratio;
  std::size_t numerator;
  std::size_t denominator;

  // Nothing where the row has too few samples for it to mean much.
  std::optional<double> value(const Costs& costs) const;
  // Seven characters wide.
  std::string label(const Costs& costs) const;
};

std::vector<DerivedColumn> derived_columns(const Profile& profile);

}  // namespace opsample
