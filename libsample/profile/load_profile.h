#pragma once

#include <string>
#include <vector>

#include "libsample/profile/profile.h"
#include "libsample/profile/selection.h"

namespace opsample {

// What a report tells apart. With none of these it reads only the session's totals.
struct Detail {
  bool threads = false;  // and their cgroups
  bool cpus = false;
  bool stacks = false;
  bool times = false;
  bool joins_processes = false;  // an application's are one task, unless threads are told apart
};

// The samples of one or more sessions that are of the selected times, tasks and events, not yet
// named. Waits always come with their stacks. Throws if the sessions have no samples.
Profile load_profile(const std::vector<std::string>& session_files, const Selection& selection,
                     Detail detail);

}  // namespace opsample
