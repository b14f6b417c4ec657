#pragma once

#include <array>
#include <string_view>

namespace opsample {

// A figure that two events give together.
struct Ratio {
  std::string_view key;    // in JSON and CSV
  std::string_view title;  // of its column
  std::string_view numerator;
  std::string_view denominator;
  bool is_percent;
};

inline constexpr auto kRatios = std::to_array<Ratio>({
    {"ipc", "IPC", "instructions", "cycles", false},
    {"cache_miss_percent", "c-miss%", "cache-misses", "cache-references", true},
    {"l1_miss_percent", "L1miss%", "L1-dcache-load-misses", "L1-dcache-loads", true},
    {"branch_miss_percent", "b-miss%", "branch-misses", "branches", true},
});

}  // namespace opsample
