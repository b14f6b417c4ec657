#pragma once

#include "libsample/control/messages.h"
#include "libsample/control/settings.h"
#include "libsample/store/session_directory.h"

namespace opsample {

// Feeds a perf.data through the pipeline into the current session. Nothing is written unless the
// file has samples.
Reply import_session(const SessionDirectory& directory, const Launch& launch,
                     const Settings& settings);

}  // namespace opsample
