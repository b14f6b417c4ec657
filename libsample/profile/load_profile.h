#pragma once

#include <memory>
#include <string>
#include <vector>

#include "libsample/profile/profile.h"
#include "libsample/profile/sample_source.h"
#include "libsample/profile/selection.h"

namespace opsample {

using SampleSources = std::vector<std::shared_ptr<const SampleSource>>;

// The samples of one or more sources that are of the selected times, tasks and events, not yet
// named. Waits always come with their stacks. Throws if the sources have no samples.
Profile load_profile(const SampleSources& sources, const Selection& selection, Detail detail);

}  // namespace opsample
