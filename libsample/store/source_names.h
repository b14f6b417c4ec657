#pragma once

#include <string>
#include <string_view>

#include "libsample/elf/image_identity.h"

namespace opsample {

inline constexpr std::string_view kSourceSuffix = ".source";

// Whether a program or library came with the system. Nobody edits the sources of those.
bool is_system_code(std::string_view image_path);

// Below the session folder. `recorded` is the path in the image's debug information.
std::string kept_source_name(const ImageIdentity& build, std::string_view recorded);

}  // namespace opsample
