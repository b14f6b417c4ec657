#pragma once

// What a report says about scripts that it doesn't show, or can't.

#include "libsample/profile/profile.h"

namespace opsample {

// For a native view that the user didn't ask for.
void suggest_script_frames(Profile& profile);

// For a listing of lines, in which the scripts' calls of native code look free.
void suggest_charging_scripts(Profile& profile);

// If CPython took a good share, and the session has none of its frames.
void explain_missing_python(Profile& profile);

}  // namespace opsample
