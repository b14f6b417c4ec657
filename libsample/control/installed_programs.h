#pragma once

// The project's programs find each other from their own place, so that a tree works wherever it is
// unpacked or moved to, and in the build folder.

#include <optional>
#include <string>

namespace opsample {

// One of the programs in libexec. `build_folder` is where the build tree has it. Throws if it is
// missing.
std::string find_helper(const std::string& name, const std::string& build_folder);

// Nothing in an installation that only records.
std::optional<std::string> find_opreport();

}  // namespace opsample
