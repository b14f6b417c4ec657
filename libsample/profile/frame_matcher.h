#pragma once

#include <regex.h>

#include <string>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "libsample/profile/profile.h"

namespace opsample {

// Searches a frame's function, source file and image for extended regular expressions. It uses
// POSIX's matcher, since std::regex overflows the stack on long C++ names.
class FrameMatcher {
 public:
  // Throws a UsageError that names `option`.
  FrameMatcher(const std::vector<std::string>& patterns, std::string_view option);
  FrameMatcher(const FrameMatcher&) = delete;
  FrameMatcher& operator=(const FrameMatcher&) = delete;
  ~FrameMatcher();

  bool matches(const Frame& frame);
  bool finds(const std::string& text) const;

 private:
  regex_t regex_{};
  absl::flat_hash_map<const Function*, bool> verdicts_;
};

}  // namespace opsample
