#pragma once

// The parts of the kernel's perf ABI that are newer than Linux 5.4's header. The programs are often
// built with older headers than those of the kernel that they run on, or whose recording they read.

#include <linux/perf_event.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace opsample::perf_abi {

inline constexpr std::uint64_t kSampleCgroup = 1 << 21;               // Linux 5.7
inline constexpr std::uint32_t kRecordCgroup = 19;                    // 5.7
inline constexpr std::uint64_t kBranchHardwareIndex = 1 << 17;        // 5.7
inline constexpr std::uint64_t kSampleWeightStruct = 1 << 24;         // 5.12
inline constexpr std::uint16_t kMiscMmapBuildId = 1 << 14;            // 5.12
inline constexpr unsigned kPmuTypeShift = 32;                         // 5.13; on Arm, 6.6
inline constexpr std::uint64_t kFormatLost = 1 << 4;                  // 6.0
inline constexpr std::uint64_t kBranchCounters = 1 << 19;             // 6.8
inline constexpr std::uint32_t kRecordCallchainDeferred = 22;         // 6.19
inline constexpr auto kContextUserDeferred = std::uint64_t{0} - 640;  // 6.19

// The word of one-bit fields that follows perf_event_attr::read_format.
struct Flags {
  std::uint64_t older : 32;
  std::uint64_t cgroup : 1;  // 5.7
  std::uint64_t text_poke : 1;
  std::uint64_t build_id : 1;        // 5.12
  std::uint64_t inherit_thread : 1;  // 5.13
  std::uint64_t newer : 28;
};

inline constexpr std::size_t kFlagsOffset =
    offsetof(perf_event_attr, read_format) + sizeof(std::uint64_t);

inline Flags flags_of(const perf_event_attr& attr) {
  Flags flags{};
  std::memcpy(&flags, reinterpret_cast<const char*>(&attr) + kFlagsOffset, sizeof flags);
  return flags;
}

inline void set_flags(perf_event_attr& attr, Flags flags) {
  std::memcpy(reinterpret_cast<char*>(&attr) + kFlagsOffset, &flags, sizeof flags);
}

// `sig_data` (5.13) is the user's own, and children inherit it. Only the BPF programs read it, and
// those are not built with older headers.
inline void set_tag([[maybe_unused]] perf_event_attr& attr, [[maybe_unused]] std::uint64_t tag) {
#ifdef PERF_ATTR_SIZE_VER7
  attr.sig_data = tag;
#endif
}

}  // namespace opsample::perf_abi
