#pragma once

#include "opreport/call_reports.h"

namespace opsample {

// The call paths whose live bytes keep growing, and then the other memory that is still held. The
// profile's one event is heap-live, as changes over time.
Rendered leaks_report(const Profile& profile, const Layout& layout, double threshold);

}  // namespace opsample
