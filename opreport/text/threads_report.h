#pragma once

#include "opreport/call_reports.h"

namespace opsample {

// Each thread's running, runnable and blocked time, and the call paths that it waited longest in.
// Throws if the profile has no waits.
Rendered threads_report(const Profile& profile, const Layout& layout, double threshold);

}  // namespace opsample
