#pragma once

// The program on the sampling events.

#include "daemon/bpf/kernel/capture.h"

// What one event last did on one CPU.
struct EventHistory {
  __u64 event;
  __u64 count;
  __u64 period;
  __u64 rests_until;
  __u64 dropped;
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, kMostEvents);
  __type(key, __u32);
  __type(value, struct EventHistory);
} histories SEC(".maps");

// While another BPF program or a map's update is active on a CPU, the kernel drops that CPU's
// samples without a word. In a counter they show as whole periods between two runs of this program.
// A timer skips periods for other reasons too, so its gaps prove nothing.
static __always_inline void count_dropped(struct EventHistory* history, struct perf_event* event,
                                          __u64 period) {
  __u64 count = 0;
  bpf_core_read(&count, sizeof count, &event->count);
  const struct EventHistory last = *history;
  history->event = (__u64)event;
  history->count = count;
  history->period = period;
  if (last.event != (__u64)event || count <= last.count) return;
  // The kernel seeks a frequency from a period of 1 upward, and an interrupt's own delay spans many
  // such periods. While the period changes, the gap may be either one.
  enum { kShortestPeriod = 1 << 16 };
  if (period < kShortestPeriod || period - last.period + period / 16 > period / 8) return;
  const __u64 gap = count - last.count + period / 16;
  if (gap / period > 1 && gap % period <= period / 8) history->dropped += gap / period - 1;
}

// Roughly, in nanoseconds. A clock would also count what a hypervisor takes meanwhile.
static __always_inline __u64 cost_of(const struct Workspace* work) {
  return 1000 + (work->message.user_frames + work->python.reads) * 100 + work->copied_bytes / 8;
}

// To return 1 lets the kernel write its own sample, which has no user stack. So when the daemon's
// ring for stacks is full, stacks are shed and samples are not.
SEC("perf_event") int on_sample(struct SampleContext* context) {
  enum { kDone, kShed };
  struct perf_event* event = BPF_CORE_READ((struct bpf_perf_event_data_kern*)context, event);
  const __u64 flags = BPF_CORE_READ(event, attr.sig_data);
  struct EventHistory* history = entry_of(&histories, flags & 0xff);
  struct Capture capture;
  if (!history || !begin_capture(&capture, context, kStackRing)) return kShed;
  struct Workspace* work = capture.work;
  work->message.event = flags;
  work->message.period = context->period;
  work->message.time = bpf_ktime_get_ns();
  // Arm's interrupt can be masked, which also leaves gaps.
  if (!IS_ARM64 && (flags & kFiresAtEveryPeriod) != 0)
    count_dropped(history, event, context->period);

  // A timer would go on firing if the walks left the program no time at all.
  bool is_sent = work->message.time >= history->rests_until;
  if (is_sent) {
    const bool is_in_user_mode = IS_IN_USER_MODE(&context->registers);
    if (!is_in_user_mode) take_kernel_stack(&capture);
    work->message.dropped = history->dropped;
    is_sent = take_user_stack(&capture, is_in_user_mode ? 0 : context->registers.sp) &&
              send_stack(&capture);
  }
  if (is_sent) history->dropped = 0;
  if (is_sent && (flags & kIsClock) != 0)
    history->rests_until = work->message.time + 2 * cost_of(work);
  return is_sent ? kDone : kShed;
}
