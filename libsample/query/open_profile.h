#pragma once

#include "libsample/query/report_options.h"

namespace opsample {

// Loads, selects and names what the request is about.
Profile open_profile(const ReportRequest& request, Detail detail, Names names);
// Throws if stacks are wanted and the session has none.
void require_stacks(const Profile& profile, Detail detail);

}  // namespace opsample
