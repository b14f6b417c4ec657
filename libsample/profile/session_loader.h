#pragma once

#include <string>

#include "libsample/profile/image_catalog.h"
#include "libsample/profile/load_profile.h"

namespace opsample {

// Adds the selected samples of one session to a profile.
void add_session(const std::string& path, const Selection& selection, Detail detail,
                 ImageCatalog& catalog, Profile& profile);

}  // namespace opsample
