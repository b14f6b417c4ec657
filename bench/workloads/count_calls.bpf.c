// The floor for --syscalls: programs that only count and time each thread's system calls.

#include <linux/bpf.h>
// After the kernel's types, which this uses.
#include <bpf/bpf_helpers.h>

enum { kCalls = 512 };

struct Call {
  __u64 began;
  __u64 number;
};

struct Sum {
  __u64 calls;
  __u64 time;
};

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct Call);
} calls SEC(".maps");

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, kCalls);
  __type(key, __u32);
  __type(value, struct Sum);
} sums SEC(".maps");

SEC("tp_btf/sys_enter") int on_enter(const __u64* arguments) {
  struct Call* call =
      bpf_task_storage_get(&calls, bpf_get_current_task_btf(), 0, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (call) *call = (struct Call){bpf_ktime_get_ns(), arguments[1]};
  return 0;
}

SEC("tp_btf/sys_exit") int on_exit(const __u64* arguments __attribute__((unused))) {
  const struct Call* call = bpf_task_storage_get(&calls, bpf_get_current_task_btf(), 0, 0);
  if (!call) return 0;
  const __u32 number = call->number;
  struct Sum* sum = bpf_map_lookup_elem(&sums, &number);
  if (!sum) return 0;
  ++sum->calls;
  sum->time += bpf_ktime_get_ns() - call->began;
  return 0;
}

char declared_license[] SEC("license") = "GPL";
