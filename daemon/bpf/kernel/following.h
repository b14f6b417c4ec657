#pragma once

// Which threads the programs on tracepoints record. Tracepoints fire for every thread.

#include "daemon/bpf/kernel/walk.h"

// A bit for each process that is followed with its children, and then one for each lone thread.
ARRAY_MAP(followed, __u64, 2 * kMostPids / 64, BPF_F_MMAPABLE);

static __always_inline bool has_bit(__u32 number) {
  const __u64* word = entry_of(&followed, number / 64);
  return word && (*word >> number % 64 & 1) != 0;
}

static __always_inline void set_bit(__u32 number, bool value) {
  __u64* word = entry_of(&followed, number / 64);
  const __u64 bit = 1ULL << number % 64;
  if (word) value ? __sync_fetch_and_or(word, bit) : __sync_fetch_and_and(word, ~bit);
}

static __always_inline bool is_followed(const struct task_struct* task) {
  const struct Control* settings = entry_of(&control, 0);
  return settings && task->pid != 0 &&
         (settings->follows_everyone || has_bit(task->tgid) || has_bit(kMostPids + task->pid));
}

// A new process is followed if its parent is. Ids are reused, so the new one's old bits are reset.
SEC("tp_btf/sched_process_fork") int on_fork(const __u64* arguments) {
  const struct task_struct* parent = (void*)arguments[0];
  const struct task_struct* child = (void*)arguments[1];
  set_bit(kMostPids + child->pid, false);
  if (child->pid == child->tgid) set_bit(child->tgid, has_bit(parent->tgid));
  return 0;
}
