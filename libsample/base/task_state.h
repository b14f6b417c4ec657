#pragma once

#include <optional>
#include <string_view>

namespace opsample {

// The state's letter in a task's `stat` file: "12 (name) S ...". The name may hold parentheses of
// its own. Nothing for the empty text of a task that has gone.
inline std::optional<char> task_state_in(std::string_view stat) {
  const std::size_t name_end = stat.rfind(") ");
  if (name_end == std::string_view::npos || name_end + 2 == stat.size()) return std::nullopt;
  return stat[name_end + 2];
}

}  // namespace opsample
