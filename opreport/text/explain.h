#pragma once

#include <string>

#include "libsample/query/report_options.h"

namespace opsample {

// Which files were tried for the image that `word` names, which were used, and what would give
// more names.
std::string explain_image(const std::string& word, ReportRequest request);

}  // namespace opsample
