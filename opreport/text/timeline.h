#pragma once

#include "opreport/call_reports.h"

namespace opsample {

// The load over time, drawn with block characters; or each slice's rows as JSON or CSV.
Rendered timeline_report(const Profile& profile, const Layout& layout, double threshold);

}  // namespace opsample
