#pragma once

#include <algorithm>
#include <string_view>
#include <tuple>

namespace opsample {

// Orders the names of one address so that the least is the one that programmers write: `malloc`
// before `__libc_malloc`, and before the retired `cfree@GLIBC_2.2.5` comes `free`.
inline auto alias_rank(std::string_view name, bool is_local) {
  const std::size_t at = name.find('@');
  const bool is_retired = at != std::string_view::npos && name.substr(at, 2) != "@@";
  const std::string_view bare = name.substr(0, at);
  const std::size_t underscores = std::min(bare.find_first_not_of('_'), bare.size());
  return std::tuple(is_retired, bare.starts_with("__GI_"), underscores, is_local, bare.size(),
                    bare);
}

}  // namespace opsample
