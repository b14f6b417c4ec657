#pragma once

// The fields of the kernel's structures that the programs read. libbpf finds their offsets in the
// running kernel's BTF.

#include <linux/bpf.h>
#include <stdbool.h>
// After the kernel's types, which these use.
#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

enum { TASK_DEAD = 0x80, PF_KTHREAD = 0x200000 };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct mm_struct {
  unsigned long start_stack;
};

struct thread_struct {
  unsigned long fsbase;  // x86-64
  struct {
    unsigned long tp_value;  // arm64
  } uw;
};

struct rq {
  __u64 clock;
};

struct cfs_rq {
  struct rq* rq;
};

struct sched_entity {
  struct cfs_rq* cfs_rq;
};

struct sched_info {
  __u64 run_delay;
  __u64 last_arrival;
  __u64 last_queued;
};

struct thread_info {
  __u32 status;  // x86-64
};

typedef struct {
  unsigned long sig[1];
} sigset_t;

struct sigpending {
  sigset_t signal;
};

struct task_struct {
  struct thread_info thread_info;
  struct sigpending pending;
  struct files_struct* files;
  struct css_set* cgroups;
  unsigned int __state;  // NOLINT(bugprone-reserved-identifier)
  unsigned int flags;
  int pid;
  int tgid;
  struct mm_struct* mm;
  struct task_struct* real_parent;
  struct task_struct* group_leader;
  __u64 start_time;
  __u64 self_exec_id;
  struct sched_entity se;
  struct sched_info sched_info;
  struct thread_struct thread;
};

struct perf_event_attr {
  __u64 sig_data;
};

typedef struct {
  long unused;
} local64_t;

struct perf_event {
  struct perf_event_attr attr;
  local64_t count;
};

struct bpf_perf_event_data_kern {
  struct perf_event* event;
};

#pragma clang attribute pop

// The start of pt_regs, which is part of the kernel's ABI.
#if defined(OPSAMPLE_FOR_X86_64)
struct Registers {
  __u64 r15, r14, r13, r12, fp, bx, r11, r10, r9, r8, ax, cx, dx, si, di, orig_ax;
  __u64 pc, cs, flags, sp, ss;
};
#define IS_ARM64 false
#define IS_IN_USER_MODE(registers) (((registers)->cs & 3) != 0)
#define IS_32_BIT(registers) (((registers)->cs & 0xffff) == 0x23)
#define LINK_REGISTER(registers) 0
#define THREAD_POINTER(task) ((task)->thread.fsbase)
#else
struct Registers {
  __u64 x[29], fp, lr, sp, pc, state;
};
#define IS_ARM64 true
#define IS_IN_USER_MODE(registers) (((registers)->state & 0xf) == 0)
#define IS_32_BIT(registers) (((registers)->state & 0x10) != 0)
#define LINK_REGISTER(registers) ((registers)->lr)
#define THREAD_POINTER(task) ((task)->thread.uw.tp_value)
#endif

struct SampleContext {
  struct Registers registers;
  __u64 period;
};

#define READ_ONCE(field) (*(volatile typeof(field)*)&(field))

// Keeps the compiler from dropping a bound that the verifier needs to see.
#define OPAQUE(value) asm volatile("" : "+r"(value))

// BPF has no read barrier. Reads through the result come after the read that gave `value`, on any
// CPU, since their address is computed from it.
#define AFTER(value, pointer)                                                \
  ({                                                                         \
    typeof(pointer) ordered = (pointer);                                     \
    __u64 zero = (value);                                                    \
    asm volatile("%1 &= 0; %0 += %1" : "+r"(ordered), "+r"(zero)::"memory"); \
    ordered;                                                                 \
  })

#define ARRAY_MAP(name, Value, entries, flags) \
  struct {                                     \
    __uint(type, BPF_MAP_TYPE_ARRAY);          \
    __uint(map_flags, flags);                  \
    __uint(max_entries, entries);              \
    __type(key, __u32);                        \
    __type(value, Value);                      \
  } name SEC(".maps")

static __always_inline void* entry_of(void* map, __u32 index) {
  return bpf_map_lookup_elem(map, &index);
}
