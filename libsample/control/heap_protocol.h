#pragma once

// How the preloaded library reports to the daemon. Each process makes a ring in a sealed memfd, and
// passes it over a connection that it closes at once. So it holds no descriptor that the program
// could close or reuse, and what it has written outlives it.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace opsample::heap {

// Its value is "UID:DISTANCE:NAME": the daemon's user, the mean number of bytes between samples,
// and the name of the daemon's socket in the abstract namespace.
inline constexpr const char* kVariable = "OPSAMPLE_HEAP";
inline constexpr const char* kLibrary = "libopsample-heap.so";

inline constexpr std::uint64_t kDefaultDistance = 512 << 10;
inline constexpr std::uint64_t kEveryAllocation = 1;
inline constexpr std::uint64_t kLongestDistance = 1 << 30;

inline constexpr std::uint64_t kVersion = 1;
inline constexpr std::size_t kRingSize = 8 << 20;
inline constexpr std::size_t kLargestStackCopy = 256 << 10;

// The registers that a call preserves, by perf's numbers.
#if defined(__x86_64__)
inline constexpr std::uint64_t kRegisterMask = 0xf001c2;  // rbx, rbp, rsp, rip, r12 to r15
inline constexpr std::size_t kStackPointer = 2;
inline constexpr std::size_t kProgramCounter = 3;
using RegisterValues = std::array<std::uint64_t, 8>;
#else
inline constexpr std::uint64_t kRegisterMask = 0x1fff80000;  // arm64's x19 to x30, sp, pc
inline constexpr std::size_t kStackPointer = 12;
inline constexpr std::size_t kProgramCounter = 13;
using RegisterValues = std::array<std::uint64_t, 14>;
#endif

// Messages are multiples of 8 bytes long, and never wrap around the ring's end.
struct Prefix {
  enum class Kind : std::uint32_t { kPadding, kAllocation, kFree };
  Kind kind;
  std::uint32_t size;
};

struct FreeMessage {
  Prefix prefix;
  std::int64_t time;  // CLOCK_MONOTONIC
  std::uint64_t block;
};

// The stack's bytes follow, from the stack pointer upwards.
struct AllocationMessage {
  Prefix prefix;
  std::int64_t time;
  std::uint64_t block;
  std::uint64_t bytes;
  std::uint64_t distance;  // that it was sampled at
  std::int64_t tid;
  RegisterValues registers;
};

// Positions count all the bytes that have ever passed through.
struct Ring {
  // The process writes these.
  std::uint64_t version;
  std::int64_t made_at;
  std::atomic<std::uint64_t> head;
  std::atomic<std::uint64_t> lost_allocations;
  std::atomic<std::uint64_t> lost_frees;

  // The daemon writes these.
  alignas(64) std::atomic<std::uint64_t> tail;
  std::atomic<std::uint64_t> distance;  // 0 until it has seen the ring
  std::atomic<std::uint64_t> is_closed;

  alignas(64) std::array<char, kRingSize> bytes;
};

}  // namespace opsample::heap
