#pragma once

#include "libsample/control/settings.h"
#include "libsample/store/session_directory.h"

namespace opsample {

// The folder's settings.conf; the defaults if there is none.
Settings load_settings(const SessionDirectory& directory);
void store_settings(const SessionDirectory& directory, const Settings& settings);

}  // namespace opsample
