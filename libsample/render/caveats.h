#pragma once

#include <string>
#include <vector>

#include "libsample/profile/name_code.h"

namespace opsample {

// What a reader should know before trusting the report, each with its cure: lost samples, and the
// images that hold a share worth mentioning and lack the names that the report needs.
std::vector<std::string> caveats(const Profile& profile, Names names);

}  // namespace opsample
