#include "libsample/profile/frame_matcher.h"

#include <array>

#include "libsample/base/error.h"
#include "libsample/base/text.h"

namespace opsample {

FrameMatcher::FrameMatcher(const std::vector<std::string>& patterns, std::string_view option) {
  const std::string pattern = join(patterns, "|");
  if (const int failure = ::regcomp(&regex_, pattern.c_str(), REG_EXTENDED | REG_NOSUB)) {
    std::array<char, 128> why{};
    ::regerror(failure, &regex_, why.data(), why.size());
    throw UsageError(
        "{} takes a regular expression, and '{}' is none ({}); put \\ before ( [ * and +", option,
        pattern, why.data());
  }
}

FrameMatcher::~FrameMatcher() { ::regfree(&regex_); }

bool FrameMatcher::matches(const Frame& frame) {
  const Function& function = *frame.function;
  const auto [verdict, is_new] = verdicts_.try_emplace(&function);
  if (is_new)
    verdict->second = finds(function.name) || finds(std::string(function.declared.file)) ||
                      finds(function.image->row.path);
  return verdict->second;
}

bool FrameMatcher::finds(const std::string& text) const {
  return !text.empty() && ::regexec(&regex_, text.c_str(), 0, nullptr, 0) == 0;
}

}  // namespace opsample
