#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <optional>

#include "libsample/events/event.h"

namespace opsample {

// Newer parts of perf_event_attr; an older kernel refuses the whole event if one is asked for.
struct KernelFeatures {
  bool lost_count = true;      // Linux 6.0
  bool cgroups = true;         // Linux 5.7, with CONFIG_CGROUP_PERF
  bool kernel_symbols = true;  // Linux 5.1
};

// The general registers and the program counter, by asm/perf_regs.h; 0 where stacks can't be
// unwound.
#if defined(__x86_64__)
inline constexpr std::uint64_t kSampledRegisters = 0xff01ff;
#elif defined(__i386__)
inline constexpr std::uint64_t kSampledRegisters = 0x1ff;
#elif defined(__AARCH64EL__)
inline constexpr std::uint64_t kSampledRegisters = 0x1ffffffff;
#else
inline constexpr std::uint64_t kSampledRegisters = 0;
#endif

struct StackOptions {
  bool follows_frame_pointers = false;  // in user space; the kernel always walks its own stack
  std::uint32_t copied_bytes = 0;
  std::uint16_t longest_chain = 0;
};

struct SamplingOptions {
  std::uint64_t frequency = kDefaultFrequency;
  bool inherit = false;  // follow the task's new threads and children
  bool enable_on_exec = false;
  KernelFeatures features{};
  std::optional<StackOptions> stacks{};
};

// An event that samples. It starts disabled.
perf_event_attr sampling_attributes(const Event& event, const EventCode& code,
                                    const SamplingOptions& options);
// One that only counts. It starts disabled too.
perf_event_attr counting_attributes(const Event& event, const EventCode& code);

// The event that reports each context switch, which needs no privilege.
perf_event_attr switch_attributes(const SamplingOptions& options);

// The event that a BPF program sends its messages through.
perf_event_attr bpf_output_attributes(const SamplingOptions& options);

// A tracepoint, with its fields at every occurrence.
perf_event_attr tracing_attributes(const EventCode& code);

// The event that reports mappings, names, forks and exits, and wakes its reader for each.
perf_event_attr tracking_attributes(const SamplingOptions& options);

}  // namespace opsample
