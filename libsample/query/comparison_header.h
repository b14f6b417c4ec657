#pragma once

#include <string>
#include <vector>

#include "libsample/query/comparison_options.h"
#include "libsample/terminal/presenter.h"

namespace opsample {

// The two sides, each event's total, and what the marks mean.
std::vector<std::string> comparison_header(const ComparisonRequest& request,
                                           const Comparison& comparison);

// One of those lines, for a terminal.
std::string comparison_paragraph(const std::string& line, const Presentation& presentation);

}  // namespace opsample
