#pragma once

// The project's programs find each other from their own place, so that a tree works wherever it is
// unpacked or moved to, and in the build folder.

#include <optional>
#include <string>

namespace opsample {

// One of the programs in libexec. Throws if it is missing.
std::string find_helper(const std::string& name);

// One of the other files in libexec, which a build may lack.
std::optional<std::string> find_helper_file(const std::string& name);

// One of the programs in bin. An installation that only records lacks those that read sessions.
std::optional<std::string> find_sibling(const std::string& name);

}  // namespace opsample
