#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/base/types.h"
#include "libsample/events/event.h"

namespace opsample {

inline constexpr std::string_view kAutomaticVmlinux = "auto";
inline constexpr std::string_view kNoVmlinux = "none";

inline constexpr std::uint32_t kDeepestStack = 4096;
inline constexpr std::uint32_t kDefaultStackCopy = 32 << 10;

enum class Unwinding {
  kAutomatic,  // BPF where it loads, and else CFI
  kBpf,
  kCfi,
  kFramePointers,
  kBoth,  // BPF, checked by CFI
};

// How to record. `opctl` remembers these; `operf` takes them from its command line alone.
struct Settings {
  std::string
      events;  // as EventParser takes them; empty: cycles, or cpu-clock where there is no PMU
  std::uint64_t frequency = kDefaultFrequency;
  std::vector<std::string> images;  // none: all
  std::vector<Cpu> cpus;            // none: all
  std::vector<Pid> pids;
  std::vector<Tid> tids;
  std::string vmlinux{kAutomaticVmlinux};
  std::uint32_t callgraph = 0;  // the most frames of a stack; 0 records none
  Unwinding unwinding = Unwinding::kAutomatic;
  std::uint32_t stack_size = kDefaultStackCopy;
  bool off_cpu = false;
  bool syscalls = false;
  bool io = false;         // disk requests, and system calls with them
  std::uint64_t heap = 0;  // the mean number of bytes between sampled allocations; 0 for none
  bool command_lines = true;
  bool sources = true;               // kept by the control programs, and never by the daemon
  std::uint64_t ring_size = 0;       // in bytes; 0 sizes it by the rate
  std::uint64_t max_size = 1 << 30;  // of the session and its copies of images; 0 for no limit
  Nanoseconds keep{};                // 0 for ever
  std::vector<std::string> separate;
  std::string group;

  // Keys are the long options' names. Throws a UsageError for an unknown key or a bad value.
  void set(std::string_view key, std::string_view value);
  static bool has_key(std::string_view key);
  static bool value_is_optional(std::string_view key);

  // One `key = value` line for each setting that is not the default.
  std::string to_text() const;
  // `source` names the text in errors.
  static Settings from_text(std::string_view text, std::string_view source);

  bool operator==(const Settings&) const = default;
};

}  // namespace opsample
