#pragma once

#include <linux/perf_event.h>

#include <cstdint>

#include "libsample/events/event.h"

namespace opsample {

// Newer parts of perf_event_attr; an older kernel refuses the whole event if one is asked for.
struct KernelFeatures {
  bool lost_count = true;      // Linux 6.0
  bool cgroups = true;         // Linux 5.7, with CONFIG_CGROUP_PERF
  bool kernel_symbols = true;  // Linux 5.1
};

struct SamplingOptions {
  std::uint64_t frequency = kDefaultFrequency;
  bool inherit = false;  // follow the task's new threads and children
  bool enable_on_exec = false;
  KernelFeatures features;
};

// An event that samples. It starts disabled.
perf_event_attr sampling_attributes(const Event& event, const SamplingOptions& options);

// The event that reports mappings, names, forks and exits, and wakes its reader for each.
perf_event_attr tracking_attributes(const SamplingOptions& options);

}  // namespace opsample
