#pragma once

// Node and Java name the code that they generate only if they are asked to when they start.

#include <optional>
#include <string>
#include <vector>

#include "libsample/base/identity.h"
#include "libsample/cli/options.h"
#include "libsample/control/settings.h"

namespace opsample {

inline constexpr Option kRuntimeFlagsOption{
    "runtime-flags", 0, "[no]",
    "start node or java with the flags that name its functions and lines (on by default)", true};

bool wants_runtime_flags(const Arguments& arguments);

// The command to run in place of the user's: the same, unless it is node or java. A notice says
// what was added, or why nothing could be. `user` is who will run it, if not this process's user.
std::vector<std::string> add_runtime_flags(const std::vector<std::string>& command,
                                           const Settings& settings, std::optional<Identity> user);

}  // namespace opsample
