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

// While another BPF program or a map update is active on a CPU, the kernel drops that CPU's samples
// and writes no PERF_RECORD_LOST. The counter goes on counting, so if it has advanced by N whole
// periods since this program last ran, N - 1 samples were dropped. A timer event skips periods for
// other reasons too, so this can't be used for one.
static __always_inline void count_dropped(struct EventHistory* history, struct perf_event* event,
                                          __u64 period) {
  __u64 count = 0;
  bpf_core_read(&count, sizeof count, &event->count);
  const struct EventHistory last = *history;
  history->event = (__u64)event;
  history->count = count;
  history->period = period;
  if (last.event != (__u64)event || count <= last.count) return;
  // In frequency mode the kernel starts with a period of 1 and adjusts it. A gap says nothing while
  // the period is so short that the interrupt's latency spans several, or while it is changing by
  // more than a sixteenth.
  enum { kShortestPeriod = 1 << 16 };
  if (period < kShortestPeriod || period - last.period + period / 16 > period / 8) return;
  const __u64 gap = count - last.count + period / 16;
  if (gap / period > 1 && gap % period <= period / 8) history->dropped += gap / period - 1;
}

// An estimate of the time that this sample took, in nanoseconds. Measuring it with a clock would
// also count the time that a hypervisor stole meanwhile.
static __always_inline __u64 cost_of(const struct Workspace* work) {
  return 1000 + (work->message.user_frames + work->python.reads) * 100 + work->copied_bytes / 8;
}

// Returning 0 suppresses perf's own sample. Returning 1 lets the kernel write it, without a user
// stack. So when the ring for stacks is full, only the stack is lost and the sample still counts.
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

  // A clock event also counts the time spent here, so deep stacks at a high rate could leave the
  // profiled thread no time to run. After each stack, none is taken for as long as it cost. That
  // rest begins now, so that there is one even on a CPU that is far slower than the estimate.
  bool is_sent = work->message.time >= history->rests_until;
  if (is_sent) {
    const bool is_in_user_mode = IS_IN_USER_MODE(&context->registers);
    if (!is_in_user_mode) take_kernel_stack(&capture);
    work->message.dropped = history->dropped;
    is_sent = take_user_stack(&capture, is_in_user_mode ? 0 : context->registers.sp) &&
              send_stack(&capture);
  }
  if (is_sent) history->dropped = 0;
  if (is_sent && (flags & kIsClock) != 0) history->rests_until = bpf_ktime_get_ns() + cost_of(work);
  return is_sent ? kDone : kShed;
}
