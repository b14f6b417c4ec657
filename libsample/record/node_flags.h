#pragma once

#include "libsample/base/identity.h"
#include "libsample/record/real_command.h"

namespace opsample {

// What makes this node write a jitdump and leave no file, unless the user has chosen otherwise.
// It runs node once, as `user`, to ask which flags it knows.
RuntimeFlags node_flags(const RealCommand& command, std::optional<Identity> user);

}  // namespace opsample
