#pragma once

#include "libsample/render/document.h"
#include "opreport/html/page_costs.h"

namespace opsample {

// Adds what was recorded, its events and threads, and how far to trust it.
void describe_recording(Fields& about, const PageSubject& subject, const PageCosts& costs,
                        const std::vector<std::string>& left_out);

}  // namespace opsample
