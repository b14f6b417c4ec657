#pragma once

// What the self-test knows of its workload, opsample-self-test. That takes one argument:
//   sample   run the functions below for about a second of CPU time
//   count    touch kTouchedPages pages, and make kCountedTurns turns of a loop
//   sleep    sleep for kSleep
//   allocate allocate kBlocks blocks
//   call     call getppid kCalls times
//   nothing  only start and end, to show how much of a count is that

#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>

namespace opsample::self_test {

struct KnownCall {
  std::string_view function;
  std::string_view caller;
  double share;  // of the time in all of these functions
};

inline constexpr std::array kKnownCalls{
    KnownCall{"self_test_quarter", "self_test_first_caller", 0.25},
    KnownCall{"self_test_three_quarters", "self_test_second_caller", 0.75}};
// It calls both callers.
inline constexpr std::string_view kOuterFunction = "self_test_run";

inline constexpr std::chrono::milliseconds kSleep{100};
inline constexpr std::uint64_t kBlocks = 100;
inline constexpr std::uint64_t kBlockSize = 100 << 10;
inline constexpr std::uint64_t kCalls = 1000;
inline constexpr std::uint64_t kTouchedPages = 2000;
inline constexpr std::uint64_t kCountedTurns = 20'000'000;
#if defined(__x86_64__) || defined(__aarch64__)
inline constexpr std::uint64_t kInstructionsATurn = 3;
#else
inline constexpr std::uint64_t kInstructionsATurn = 0;  // it is up to the compiler
#endif

}  // namespace opsample::self_test
