#pragma once

#include "libsample/query/report_options.h"

namespace opsample {

inline constexpr std::string_view kNoStacks =
    "the session has no call stacks; record with `operf -g` or `opctl --callgraph`";

// Loads, selects and names what the request is about.
Profile open_profile(const ReportRequest& request, Detail detail, Names names);
// Throws if stacks are wanted and the session has none.
void require_stacks(const Profile& profile, Detail detail);

}  // namespace opsample
