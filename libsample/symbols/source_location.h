#pragma once

#include <compare>
#include <cstdint>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace opsample {

struct SourceLine {
  std::string_view file{};  // empty if it is not known
  std::uint32_t line = 0;   // 0 for code that the compiler ties to no line

  bool is_known() const { return !file.empty() && line != 0; }
  auto operator<=>(const SourceLine&) const = default;
};

struct SourceFrame {
  std::string_view function{};  // mangled, where the debug information has that
  SourceLine position{};
  SourceLine declared{};

  bool operator==(const SourceFrame&) const = default;
};

// The innermost inlined function first, and last the one that was really called.
using InlineChain = std::vector<SourceFrame>;

// Keeps one copy of each string, at a fixed address. Threads may share it.
class StringPool {
 public:
  std::string_view intern(std::string_view text) {
    const std::lock_guard lock(mutex_);
    return *strings_.emplace(text).first;
  }

 private:
  std::mutex mutex_;
  std::unordered_set<std::string> strings_;
};

}  // namespace opsample
