#pragma once

#include <string>
#include <vector>

#include "libsample/query/comparison_options.h"

namespace opsample {

// The two sides, each event's total, and what the marks mean.
std::vector<std::string> comparison_header(const ComparisonRequest& request,
                                           const Comparison& comparison);

}  // namespace opsample
