#pragma once

#include <string>

#include "libsample/base/types.h"

namespace opsample {

// Runs `oparchive --keep-sources` on a session, where that is installed. Finding a large program's
// sampled files takes a while, so after `patience` it is left to finish by itself.
void keep_sources_of(const std::string& session_file, Nanoseconds patience);

}  // namespace opsample
