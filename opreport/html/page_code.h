#pragma once

#include "libsample/render/document.h"
#include "opreport/html/page.h"
#include "opreport/html/page_calls.h"

namespace opsample {

// Adds the functions, the instructions of the hottest, and the source around the sampled lines.
// What doesn't fit is told in `left_out`. Returns why some code has no instructions, if a
// tool is at fault.
std::vector<std::string> describe_code(Fields& about, const PageSubject& subject, PageCalls& calls,
                                       std::vector<std::string>& left_out);

}  // namespace opsample
