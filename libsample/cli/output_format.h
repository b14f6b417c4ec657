#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace opsample {

// The --format that a file's name implies, such as "flamegraph" for "out.SVG".
std::optional<std::string> format_of_file(std::string_view path);

}  // namespace opsample
