#pragma once

// The programs on the scheduler's tracepoints. Each wait of a thread is told to the daemon, until
// the thread keeps waiting briefly at the same few stacks. That is a burst: its waits are then only
// added up, and the daemon reads the sums.

#include "daemon/bpf/kernel/capture.h"
#include "daemon/bpf/kernel/following.h"

enum { kLeastStreak = 8, kBusyCycle = 1000000, kCalmCycle = 10000000 };

ARRAY_MAP(busy_threads, struct BusyThread, kBusyThreads, BPF_F_MMAPABLE);

static __always_inline bool has_waits_timed(const struct task_struct* task) {
  const struct Control* settings = entry_of(&control, 0);
  return settings && settings->follows_waits && is_followed(task);
}

static __always_inline struct BusyThread* busy_state_of(__u32 tid) {
  struct BusyThread* busy = entry_of(&busy_threads, tid % kBusyThreads);
  return busy && busy->tid == tid ? busy : NULL;
}

// The writer's side of a seqlock: it is called before and after each change. An atomic operation
// whose result is used is a full barrier.
static __always_inline void mark_change(struct BusyThread* busy) {
  __u64 before = __sync_fetch_and_add(&busy->sequence, 1);
  OPAQUE(before);
}

static __always_inline void end_burst(void* context, struct BusyThread* busy, __u64 now) {
  if (busy->began == 0) return;
  mark_change(busy);
  busy->kind = kBurstEnded;
  busy->changed = now;
  send(context, kSwitchRing, busy, sizeof *busy);
  busy->began = 0;
  mark_change(busy);
}

static __always_inline void release(void* context, struct BusyThread* busy, __u64 now) {
  end_burst(context, busy, now);
  __sync_lock_test_and_set(&busy->tid, 0);
}

static __always_inline void claim(__u32 tid) {
  struct BusyThread* busy = entry_of(&busy_threads, tid % kBusyThreads);
  if (!busy || busy->tid != 0 || __sync_val_compare_and_swap(&busy->tid, 0, tid) != 0) return;
  busy->streak = 0;
  for (int site = 0; site < kWaitSites; ++site) busy->sites[site].hash = 0;
}

static __always_inline void begin_burst(struct BusyThread* busy, __u64 now) {
  mark_change(busy);
  for (int site = 0; site < kWaitSites; ++site)
    busy->sites[site] = (struct WaitSite){.hash = busy->sites[site].hash};
  busy->site = kNoSite;
  busy->began = busy->changed = now;
  mark_change(busy);
}

static long hash_kernel_frames(__u32 index, const struct Capture* capture) {
  struct Workspace* work = capture->work;
  work->hash = mix(work->hash, work->words[index % kMostKernelFrames]);
  return kGoOn;
}

__noinline int site_with(__u32 tid, __u64 hash) {
  const struct BusyThread* busy = busy_state_of(tid);
  for (int site = 0; busy && site < kWaitSites; ++site) {
    if (busy->sites[site].hash == hash) return site;
  }
  return kNoSite;
}

// A busy thread's stack is hashed and compared with those that the daemon already has, its sites.
// During a burst, a wait at a known site is only counted. Any other wait ends the burst and is sent
// with its stack. A new stack becomes a site only if both of its messages were sent, since the
// daemon could not otherwise tell what the site's sums belong to.
static __always_inline void leave_cpu(void* context, const struct task_struct* task,
                                      bool is_preempted, __u64 now) {
  struct Capture capture;
  if (!begin_capture(&capture, context, kWaitStackRing)) return;
  struct Workspace* work = capture.work;
  work->message.time = now;
  take_kernel_stack(&capture);
  const bool has_stack = take_user_stack(&capture, 0);
  struct SwitchMessage message = {kLeftCpu,   is_preempted, kNoSite, {},
                                  task->tgid, task->pid,    now,     task->sched_info.run_delay};

  struct BusyThread* busy = busy_state_of(message.tid);
  __u64 new_hash = 0;
  if (busy) {
    bpf_loop(work->message.kernel_frames, hash_kernel_frames, &capture, 0);
    const __u64 hash = mix(work->hash, is_preempted) | 1;
    const bool is_complete = work->message.outcome != kNotWalked;
    const __u32 site = is_complete ? site_with(message.tid, hash) : kNoSite;
    if (site != kNoSite && busy->began != 0) {
      mark_change(busy);
      ++busy->sites[site % kWaitSites].waits;
      busy->site = site;
      busy->changed = now;
      busy->run_delay = message.run_delay;
      mark_change(busy);
      return;
    }
    end_burst(context, busy, now);
    busy->streak =
        site == kNoSite ? busy->streak / 2 : busy->streak + (busy->streak < kLeastStreak);
    if (site == kNoSite && is_complete) new_hash = hash;
  }
  const bool is_told = has_stack && send_stack(&capture);
  if (busy && new_hash != 0 && is_told) message.new_site = busy->next_site % kWaitSites;
  if (send(context, kSwitchRing, &message, sizeof message) && busy && message.new_site != kNoSite)
    busy->sites[busy->next_site++ % kWaitSites].hash = new_hash;
}

// Ends the thread's wait, and decides how its next ones are recorded. `cycle` is the time since it
// last got a CPU. A short cycle gives it a slot in `busy_threads`, and a long one frees the slot. A
// burst begins after enough waits at known sites.
static __always_inline void get_cpu(void* context, const struct task_struct* task, __u64 now) {
  // The scheduler adds this wait to the thread's statistics just after the tracepoint.
  const __u64 clock = task->se.cfs_rq->rq->clock;
  const __u64 queued = task->sched_info.last_queued;
  const __u64 run_delay = task->sched_info.run_delay + (queued != 0 ? clock - queued : 0);
  const __u64 cycle = clock - task->sched_info.last_arrival;

  struct BusyThread* busy = busy_state_of(task->pid);
  const bool is_in_burst = busy && busy->began != 0;
  if (is_in_burst && busy->site != kNoSite) {
    struct WaitSite* site = &busy->sites[busy->site % kWaitSites];
    const __u64 wait = now - busy->changed;
    const __u64 runnable = run_delay - busy->run_delay;
    mark_change(busy);
    // The scheduler dates a preemption from the wake-up that caused it, a little before the switch.
    site->time += wait > runnable ? wait : runnable;
    site->runnable += runnable;
    busy->site = kNoSite;
    busy->changed = now;
    mark_change(busy);
  }
  if (!is_in_burst) {
    struct SwitchMessage message = {kGotCpu,    false,     kNoSite, {},
                                    task->tgid, task->pid, now,     run_delay};
    if (!send(context, kSwitchRing, &message, sizeof message)) return;
  }
  if (!busy) {
    if (cycle < kBusyCycle) claim(task->pid);
  } else if ((__s64)cycle >= kCalmCycle) {
    release(context, busy, now);
  } else if (!is_in_burst && busy->streak >= kLeastStreak) {
    begin_burst(busy, now);
  }
}

SEC("tp_btf/sched_switch") int on_switch(const __u64* arguments) {
  void* context = (void*)arguments;
  const struct task_struct* previous = (void*)arguments[1];
  const struct task_struct* next = (void*)arguments[2];
  const __u64 now = bpf_ktime_get_ns();
  if (has_waits_timed(next)) get_cpu(context, next, now);
  if (!has_waits_timed(previous)) return 0;
  if ((previous->__state & TASK_DEAD) == 0) {
    leave_cpu(context, previous, (__u8)arguments[0] != 0 || previous->__state == 0, now);
  } else {
    struct BusyThread* busy = busy_state_of(previous->pid);
    if (busy) release(context, busy, now);
  }
  return 0;
}

// The time spent runnable is otherwise known only once the thread gets a CPU. A slice that ends
// before then needs the time of the wake-up to tell runnable from blocked.
SEC("tp_btf/sched_wakeup") int on_wakeup(const __u64* arguments) {
  const struct task_struct* task = (void*)arguments[0];
  if (!has_waits_timed(task)) return 0;
  const struct BusyThread* busy = busy_state_of(task->pid);
  if (busy && busy->began != 0) return 0;
  struct SwitchMessage message = {.kind = kWasWoken, .tid = task->pid, .time = bpf_ktime_get_ns()};
  send((void*)arguments, kSwitchRing, &message, sizeof message);
  return 0;
}
