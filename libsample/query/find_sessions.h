#pragma once

#include <optional>
#include <string>
#include <vector>

namespace opsample {

struct SessionChoice {
  std::optional<std::string> folder{};
  std::optional<std::string> archive{};
  std::vector<std::string> names{};  // patterns, or paths; none means "current"
  std::vector<std::string> excluded{};
};

// The sessions' files. Says which folder it chose if the user chose none, and throws if a session
// is not there.
std::vector<std::string> find_sessions(const SessionChoice& choice);

}  // namespace opsample
