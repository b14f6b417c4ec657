#pragma once

#include "opreport/text/flat_report.h"

namespace opsample {

// What to try next, where a table as text hides the answer.
std::vector<std::string> hints_for(const FlatReport& report);

}  // namespace opsample
