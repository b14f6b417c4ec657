#include "libsample/events/attributes.h"

#include <ctime>

#include "libsample/events/perf_abi.h"

namespace opsample {
namespace {

perf_event_attr with_records(perf_event_attr attr, const SamplingOptions& options) {
  attr.size = sizeof attr;
  attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
  attr.sample_id_all = 1;
  attr.disabled = 1;
  attr.inherit = options.inherit ? 1 : 0;
  attr.watermark = 1;
  // One clock on every CPU, and one that the daemon can read too.
  attr.use_clockid = 1;
  attr.clockid = CLOCK_MONOTONIC;
  return attr;
}

perf_event_attr records_alone(const SamplingOptions& options) {
  perf_event_attr attr = with_records({}, options);
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_DUMMY;
  attr.sample_period = 1;
  attr.exclude_kernel = 1;
  attr.exclude_hv = 1;
  return attr;
}

void ask_for_stacks(perf_event_attr& attr, const StackOptions& stacks) {
  if (attr.exclude_kernel == 0 || stacks.follows_frame_pointers) {
    attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
    attr.sample_max_stack = stacks.longest_chain;
    attr.exclude_callchain_kernel = attr.exclude_kernel;  // new kernels refuse it without privilege
    attr.exclude_callchain_user = stacks.follows_frame_pointers ? 0 : 1;
  }
  if (stacks.copied_bytes == 0) return;
  attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  attr.sample_regs_user = kSampledRegisters;
  attr.sample_stack_user = stacks.copied_bytes;
}

}  // namespace

perf_event_attr counting_attributes(const Event& event, const EventCode& code) {
  perf_event_attr attr{};
  attr.size = sizeof attr;
  attr.type = code.type;
  attr.config = code.config;
  attr.config1 = code.config1;
  attr.config2 = code.config2;
  attr.disabled = 1;
  attr.exclude_kernel = event.kernel ? 0 : 1;
  attr.exclude_hv = attr.exclude_kernel;
  attr.exclude_user = event.user ? 0 : 1;
  attr.exclude_guest = code.excludes_guests ? 1 : 0;
  attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  return attr;
}

perf_event_attr sampling_attributes(const Event& event, const EventCode& code,
                                    const SamplingOptions& options) {
  perf_event_attr attr = with_records(counting_attributes(event, code), options);
  attr.sample_type |= PERF_SAMPLE_IP;
  attr.precise_ip = code.precision & kMostPrecise;
  attr.enable_on_exec = options.enable_on_exec ? 1 : 0;
  if (event.period == 0) {
    attr.freq = 1;
    attr.sample_freq = options.frequency;
    // Never with a fixed period: software events would then sample every occurrence.
    attr.sample_type |= PERF_SAMPLE_PERIOD;
  } else {
    attr.sample_period = event.period;
  }
  if (options.stacks) ask_for_stacks(attr, *options.stacks);
  if (options.features.cgroups) attr.sample_type |= perf_abi::kSampleCgroup;
  if (options.features.lost_count) attr.read_format |= perf_abi::kFormatLost;
  return attr;  // a watermark of 0 wakes the reader when the ring is half full
}

perf_event_attr switch_attributes(const SamplingOptions& options) {
  perf_event_attr attr = records_alone(options);
  attr.context_switch = 1;
  attr.enable_on_exec = options.enable_on_exec ? 1 : 0;
  return attr;
}

perf_event_attr tracing_attributes(const EventCode& code) {
  perf_event_attr attr = with_records({}, {});
  attr.type = code.type;
  attr.config = code.config;
  attr.sample_period = 1;
  attr.sample_type |= PERF_SAMPLE_RAW;
  return attr;
}

perf_event_attr bpf_output_attributes(const SamplingOptions& options) {
  perf_event_attr attr =
      tracing_attributes({.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_BPF_OUTPUT});
  attr.sample_type |= PERF_SAMPLE_IP;
  if (options.features.cgroups) attr.sample_type |= perf_abi::kSampleCgroup;
  return attr;
}

perf_event_attr tracking_attributes(const SamplingOptions& options) {
  perf_event_attr attr = records_alone(options);
  // Not `build_id`: that form of the record drops the device and inode.
  attr.mmap = 1;
  attr.mmap2 = 1;
  attr.comm = 1;
  attr.comm_exec = 1;
  attr.task = 1;
  attr.ksymbol = options.features.kernel_symbols ? 1 : 0;
  attr.wakeup_watermark = 1;
  perf_abi::Flags flags = perf_abi::flags_of(attr);
  flags.cgroup = options.features.cgroups ? 1 : 0;
  perf_abi::set_flags(attr, flags);
  return attr;
}

}  // namespace opsample
