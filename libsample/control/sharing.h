#pragma once

#include <string>
#include <vector>

#include "libsample/control/settings.h"
#include "libsample/store/session_directory.h"

namespace opsample {

// Lets the user who ran `sudo`, and the settings' group, read the session. Returns warnings.
std::vector<std::string> share_session(const SessionDirectory& directory, const Settings& settings);

}  // namespace opsample
