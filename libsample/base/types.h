#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <type_traits>

namespace opsample {

enum class RuntimeAddress : std::uint64_t {};  // in a running process or kernel
enum class FileOffset : std::uint64_t {};      // from the start of an image; what sessions store
enum class ElfAddress : std::uint64_t {};      // as symbol tables and DWARF give it

enum class Pid : std::int32_t {};
enum class Tid : std::int32_t {};
enum class Cpu : std::int32_t {};

using Nanoseconds = std::chrono::nanoseconds;
using MonotonicTime = std::chrono::time_point<std::chrono::steady_clock, Nanoseconds>;
using WallTime = std::chrono::sys_time<Nanoseconds>;

// The steady clock is CLOCK_MONOTONIC, the clock that the events are opened with.
inline MonotonicTime monotonic_now() { return std::chrono::steady_clock::now(); }
inline WallTime wall_now() { return std::chrono::system_clock::now(); }
inline double in_seconds(Nanoseconds span) { return std::chrono::duration<double>(span).count(); }

template <class Enum>
constexpr std::underlying_type_t<Enum> raw(Enum value) {
  return static_cast<std::underlying_type_t<Enum>>(value);
}

constexpr Tid main_thread_of(Pid pid) { return Tid{raw(pid)}; }

template <class T>
concept Address =
    std::same_as<T, RuntimeAddress> || std::same_as<T, FileOffset> || std::same_as<T, ElfAddress>;

// Not by the concept alone: clang 16 would first make these for `int`, and refuse that.
template <class T>
constexpr std::enable_if_t<Address<T>, T> operator+(T address, std::uint64_t bytes) {
  return T{raw(address) + bytes};
}

template <class T>
constexpr std::enable_if_t<Address<T>, T> operator-(T address, std::uint64_t bytes) {
  return T{raw(address) - bytes};
}

template <class T>
constexpr std::enable_if_t<Address<T>, std::uint64_t> operator-(T high, T low) {
  return raw(high) - raw(low);
}

// Half-open: `end` is not in it.
template <Address T>
struct Range {
  T start{};
  T end{};

  constexpr bool contains(T address) const { return start <= address && address < end; }
  constexpr std::uint64_t size() const { return end - start; }
  bool operator==(const Range&) const = default;
};

// What a weight is a number of.
enum class Unit { kEvents, kNanoseconds, kBytes };

// Samples, and the sum of their periods. Shares come from the weight, since periods differ.
struct Cost {
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;

  Cost& operator+=(const Cost& other) {
    samples += other.samples;
    weight += other.weight;
    return *this;
  }
  bool is_zero() const { return samples == 0 && weight == 0; }
  bool operator==(const Cost&) const = default;
};

}  // namespace opsample
