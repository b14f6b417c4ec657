#pragma once

// Adds up operations in the kernel.

#include "daemon/bpf/kernel/capture.h"
#include "daemon/bpf/kernel/file_types.h"
#include "daemon/bpf/kernel/shared_operations.h"

ARRAY_MAP(operation_control, struct OperationControl, 1, BPF_F_MMAPABLE);
ARRAY_MAP(sum_tables, struct SumTable, 1, BPF_F_MMAPABLE);  // the daemon sets how many

struct Operation {
  struct OperationKey key;
  __u64 ended;
  __u64 calls, bytes, time;
  __u64 cgroup;  // 0 stands for the current thread's
};

static __always_inline __u32 table_number(enum SumTableKind kind) {
  const struct Control* settings = entry_of(&control, 0);
  return (settings ? settings->cpus : 0) * kind + bpf_get_smp_processor_id();
}

// The task's cgroup in the perf_event hierarchy, which is the one that samples carry. Under cgroup
// v1, bpf_get_current_cgroup_id would give another.
static __always_inline __u64 cgroup_of(const struct task_struct* task) {
  if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, perf_event_cgrp_id)) return 0;
  const __u64 index = bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id);
  const struct css_set* groups = FIELD(task, cgroups);
  const struct cgroup_subsys_state* state =
      (void*)kernel_word((const char*)&groups->subsys + index * sizeof(void*));
  return FIELD(FIELD(FIELD(state, cgroup), kn), id);
}

// The writer's side of a seqlock: it is called before and after each change. x86 keeps stores in
// order by itself. arm64 needs a barrier, and an atomic operation is one if its result is used.
static __always_inline void mark_sum(struct OperationSum* sum) {
  asm volatile("" ::: "memory");
  __u64 before = IS_ARM64 ? __sync_fetch_and_add(&sum->sequence, 1) : sum->sequence++;
  OPAQUE(before);
  asm volatile("" ::: "memory");
}

static __always_inline void add_to_sum(struct OperationSum* sum, const struct Operation* done) {
  sum->last = done->ended;
  sum->calls += done->calls;
  sum->bytes += done->bytes;
  sum->time += done->time;
  if (done->time > sum->longest) sum->longest = done->time;
}

// Adds an operation to the sum that has its key and began in the current window of time. If there
// is none, it takes over the least recently used of the key's kWays slots. The old sum is first
// sent through the ring, unless the daemon has read all of it. If the ring is full, the old sum
// stays and the new operation is counted as lost.
static __always_inline void add_operation(void* context, __u32 number, struct SumTable* table,
                                          const struct Operation* done) {
  if (done->ended > table->window_end) {
    const struct OperationControl* settings = entry_of(&operation_control, 0);
    if (!settings) return;
    table->window_end =
        done->ended + kWindow - 1 - (done->ended - 1 - settings->first_window) % kWindow;
  }
  const struct OperationKey* key = &done->key;
  __u64 first_slot = first_way(mix(key->target + key->thread, key->rest), kSumsInTable);
  struct OperationSum* ways = &table->sums[first_slot];
  for (int way = 0; way < kWays; ++way) {
    struct OperationSum* sum = &ways[way];
    if (((sum->key.rest ^ key->rest) | (sum->key.target ^ key->target) |
         (sum->key.thread ^ key->thread)) != 0 ||
        sum->first + kWindow <= table->window_end)
      continue;
    mark_sum(sum);
    add_to_sum(sum, done);
    mark_sum(sum);
    ++table->changes;
    return;
  }

  __u64 oldest = 0;
  for (__u64 way = 1; way < kWays; ++way) {
    if (ways[way].last < ways[oldest].last) oldest = way;
  }
  struct OperationSum* sum = &ways[oldest];
  const bool is_read = READ_ONCE(sum->read_at) == sum->sequence;
  mark_sum(sum);
  if (is_read || send(context, kSumRing, sum, sizeof *sum)) {
    sum->born = sum->sequence;
    sum->kind = kSumMessage;
    sum->slot = first_slot + oldest;
    sum->table = number;
    sum->key = *key;
    sum->first = done->ended;
    sum->calls = sum->bytes = sum->time = sum->longest = 0;
    sum->cgroup = done->cgroup != 0 ? done->cgroup : cgroup_of((void*)bpf_get_current_task());
    add_to_sum(sum, done);
  } else {
    table->lost += done->calls;
  }
  mark_sum(sum);
  ++table->changes;
}
