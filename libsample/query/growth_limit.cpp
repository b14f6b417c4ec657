#include "libsample/query/growth_limit.h"

#include <algorithm>
#include <utility>

#include "libsample/base/format.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"

namespace opsample {

void GrowthLimit::check(const Change& change, const ComparedEvent& event, const EventRow& row,
                        const std::function<std::string()>& name) {
  constexpr double kClearOfSamplingNoise = 1e-5;
  if (!percent_ || 100 * change.difference() <= *percent_ * event.noise.total().old_mean) return;
  if (!change.is_significant) {
    if (!event.noise.knows_spread() || change.sampling_chance > kClearOfSamplingNoise ||
        std::exchange(has_doubts_, true))
      return;
    return notice(
        fmt::format("warning: {} has grown by {}, but the runs are too few or too unlike to be "
                    "sure of it; give more runs a side",
                    name(), format_amount(change.difference(), row.unit)));
  }
  breaches_.push_back(fmt::format("{} has grown by {} of {}, more than {}% of the old total",
                                  name(), format_amount(change.difference(), row.unit), row.name,
                                  *percent_));
}

int GrowthLimit::exit_status() const {
  constexpr std::size_t kMostNamed = 5;
  for (std::size_t i = 0; i < std::min(breaches_.size(), kMostNamed); ++i) notice(breaches_[i]);
  return breaches_.empty() ? 0 : kExitSlower;
}

}  // namespace opsample
