#pragma once

#include <string>

#include "libsample/query/report_options.h"
#include "libsample/terminal/presenter.h"

namespace opsample {

// Which files were tried for the image that `word` names and, if it is a program, for its
// libraries; which were used, and what would give more names.
std::string explain_image(const std::string& word, ReportRequest request,
                          const Presentation& presentation);

}  // namespace opsample
