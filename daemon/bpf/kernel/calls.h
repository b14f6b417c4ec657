#pragma once

// The programs on the entry and the exit of system calls. A call is added to a sum, or else it is
// sent with its stack.

#include "daemon/bpf/kernel/following.h"
#include "daemon/bpf/kernel/targets.h"

struct CallInProgress {
  __u64 began;  // 0 between calls
  __u64 target;
  const struct file* file;
  __u64 second_argument;
  __u32 descriptor;
  __u16 number;
  __u16 traits;
};

struct {
  __uint(type, BPF_MAP_TYPE_TASK_STORAGE);
  __uint(map_flags, BPF_F_NO_PREALLOC);
  __type(key, int);
  __type(value, struct CallInProgress);
} calls_in_progress SEC(".maps");

struct CallArguments {
  __u64 first, second, third;
  bool is_32_bit;
};

static __always_inline struct CallArguments arguments_of(const struct task_struct* task,
                                                         const struct Registers* registers) {
#if defined(OPSAMPLE_FOR_X86_64)
  // `int 0x80` makes a 32-bit call from any program.
  enum { TS_COMPAT = 2 };
  if ((task->thread_info.status & TS_COMPAT) != 0)
    return (struct CallArguments){(__u32)registers->bx, (__u32)registers->cx, registers->dx, true};
  return (struct CallArguments){registers->di, registers->si, registers->dx, false};
#else
  (void)task;
  return (struct CallArguments){registers->x[0], registers->x[1], registers->x[2],
                                IS_32_BIT(registers)};
#endif
}

static __always_inline __u16 traits_of(const struct OperationControl* settings, __u64 number) {
  OPAQUE(number);
  return number < kCallNumbers ? settings->traits[number] : 0;
}

static __always_inline bool is_empty_path(__u64 address) {
  char first = 1;
  return address == 0 || (bpf_probe_read_user(&first, 1, (const void*)address) == 0 && first == 0);
}

SEC("tp_btf/sys_enter") int on_call(const __u64* context) {
  const struct OperationControl* settings = entry_of(&operation_control, 0);
  struct task_struct* task = bpf_get_current_task_btf();
  if (!settings || settings->since == 0 || !is_followed(task)) return 0;
  struct CallInProgress* call =
      bpf_task_storage_get(&calls_in_progress, task, NULL, BPF_LOCAL_STORAGE_GET_F_CREATE);
  if (!call) {
    struct SumTable* table = entry_of(&sum_tables, table_number(kCallSums));
    if (table) ++table->lost;
    return 0;
  }
  struct CallArguments arguments = arguments_of(task, (const void*)context[0]);
  __u64 number = context[1] < kCallsOfAbi ? context[1] + (arguments.is_32_bit ? kCallsOfAbi : 0)
                                          : kUnknownCall;
  __u16 traits = traits_of(settings, number);
  // 32-bit x86 programs may make all socket calls through socketcall(2). Its first argument picks
  // the call, and its second points to that call's arguments.
  if ((traits & kIsSocketCall) != 0 && arguments.first < kSocketCalls) {
    __u32 words[3] = {};
    const bool is_read = bpf_probe_read_user(words, sizeof words, (void*)arguments.second) == 0;
    number = kFirstSocketCall + arguments.first;
    traits = traits_of(settings, number);
    arguments.first = is_read ? words[0] : ~0U;
    arguments.second = words[1];
    arguments.third = words[2];
  }
  if ((traits & kNeverReturns) != 0) return 0;
  const int position = traits & kDescriptorArgument;
  call->number = number;
  call->traits = traits;
  call->second_argument = arguments.second;
  call->descriptor = position == 1   ? arguments.first
                     : position == 2 ? arguments.second
                                     : arguments.third;
  const bool has_target =
      position != 0 && ((traits & kNeedsEmptyPath) == 0 || is_empty_path(arguments.second));
  call->file = has_target ? file_at(call->descriptor) : NULL;
  // connect's target comes from its address argument, since a socket that fails to connect never
  // has a peer to read.
  call->target = (traits & kTakesPeer) != 0
                     ? target_of_peer((void*)context, call->file, arguments.second, arguments.third)
                     : target_of((void*)context, kNamesAtEntry, call->file, false);
  call->began = bpf_ktime_get_ns();
  return 0;
}

// sendmmsg and recvmmsg return a number of messages, so their bytes are added up from the msg_len
// fields of the caller's array.
struct Messages {
  __u64 next;
  __u64 size;  // of a struct mmsghdr, which ends with msg_len and any padding
  __u64 bytes;
};

static long add_message(__u32 index __attribute__((unused)), struct Messages* messages) {
  __u32 length = 0;
  messages->next += messages->size;
  bpf_probe_read_user(&length, sizeof length, (const void*)(messages->next - messages->size / 8));
  messages->bytes += length;
  return kGoOn;
}

static __always_inline __u64 bytes_of(const struct CallInProgress* call, long result) {
  if (result <= 0 || (call->traits & (kReturnsBytes | kReturnsMessages)) == 0) return 0;
  if ((call->traits & kReturnsBytes) != 0) return result;
  struct Messages messages = {call->second_argument, call->number < kCallsOfAbi ? 64 : 32, 0};
  bpf_loop(result, add_message, &messages, 0);
  return messages.bytes;
}

static __always_inline __u64 error_of(const struct task_struct* task, __u16 traits, long result) {
  enum { EINTR = 4, ERESTARTSYS = 512, ERESTART_RESTARTBLOCK = 516, SIGKILL = 9 };
  if (result >= 0 || result < -kLargestError || (traits & kCannotFail) != 0) return 0;
  const bool is_interrupted =
      result == -EINTR || (result <= -ERESTARTSYS && result >= -ERESTART_RESTARTBLOCK);
  // The kernel ends each thread of a process with this signal, so the call never returns.
  const bool is_dying = is_interrupted && (task->pending.signal.sig[0] >> (SIGKILL - 1) & 1) != 0;
  return is_dying ? kUnfinished : -result;
}

static __always_inline struct OperationKey key_of_call(const struct task_struct* task,
                                                       const struct CallInProgress* call,
                                                       __u64 error, __u64 time) {
  return (struct OperationKey){
      call->target, (__u64)task->tgid << 32 | (__u32)task->pid,
      rest_of_key(call->number, error, latency_bucket(time), task->self_exec_id)};
}

// Decides whether to take a system call's stack. A slow call always gets one. Quick calls are
// sampled by the time spent in them, about one for each `period`, and `share` is set to the time of
// unsampled calls that this stack also stands for. The period starts short and grows, so that a
// short recording has enough stacks and a long one not too many.
static __always_inline bool is_sampled(struct SumTable* table, __u64 longest_period, __u64 time,
                                       __u64* share) {
  enum { kShortestPeriod = 2000, kStacksOfADoubling = 256 };
  if (longest_period == 0) return false;
  if (time >= kSlowCall) return true;
  table->quick_time += time;
  if (time < table->period && table->quick_time < table->next_stack) return false;
  *share = time < table->period ? table->period - time : 0;
  const __u64 grown = kShortestPeriod + table->quick_time / kStacksOfADoubling;
  table->period = grown < longest_period ? grown : longest_period;
  table->next_stack = table->quick_time + table->period / 2 + bpf_get_prandom_u32() % table->period;
  return true;
}

static __always_inline bool send_call(void* context, const struct Operation* done, __u64 share) {
  struct Capture capture;
  if (!begin_capture(&capture, context, kCallRing)) return false;
  struct Workspace* work = capture.work;
  work->message.time = done->ended;
  work->message.period = share;
  if (!take_user_stack(&capture, 0)) return false;
  struct CallMessage message = {kCallMessage, {},         done->key,
                                done->bytes,  done->time, work->registers.pc};
  return send(context, kCallRing, &message, sizeof message) && send_stack(&capture);
}

SEC("tp_btf/sys_exit") int on_return(const __u64* context) {
  const struct OperationControl* settings = entry_of(&operation_control, 0);
  struct task_struct* task = bpf_get_current_task_btf();
  if (!settings || settings->since == 0 || !is_followed(task)) return 0;
  struct CallInProgress* call = bpf_task_storage_get(&calls_in_progress, task, NULL, 0);
  // A call that began before the recording is left out, and so is a child's return from fork.
  if (!call || call->began < settings->since) return 0;
  const __u64 now = bpf_ktime_get_ns();
  const __u64 time = now - call->began;
  const long result = context[1];
  const __u16 traits = call->traits;
  call->began = 0;
  if ((traits & kChangesTarget) != 0 || ((traits & kReturnsTarget) != 0 && result >= 0)) {
    const struct file* file = file_at((traits & kChangesTarget) != 0 ? call->descriptor : result);
    const __u64 target = target_of((void*)context, kNamesAtExit, file, true);
    if (target != 0) call->target = target;
  }
  const struct Operation done = {
      .key = key_of_call(task, call, error_of(task, traits, result), time),
      .ended = now,
      .calls = 1,
      .bytes = bytes_of(call, result),
      .time = time};
  const __u32 number = table_number(kCallSums);
  struct SumTable* table = entry_of(&sum_tables, number);
  if (!table) return 0;
  __u64 share = 0;
  if ((traits & kReplacesRegisters) != 0 ||
      !is_sampled(table, settings->longest_period, time, &share) ||
      !send_call((void*)context, &done, share))
    add_operation((void*)context, number, table, &done);
  return 0;
}

// The daemon runs this when a recording stops, and reads a sum for each call that has not ended.
SEC("iter/task") int list_calls(const struct bpf_iter__task* context) {
  const struct OperationControl* settings = entry_of(&operation_control, 0);
  struct task_struct* task = context->task;
  if (!settings || !task) return 0;
  struct CallInProgress* call = bpf_task_storage_get(&calls_in_progress, task, NULL, 0);
  if (!call || call->began == 0) return 0;
  const struct OperationSum sum = {.key = key_of_call(task, call, kUnfinished, 0),
                                   .first = call->began,
                                   .cgroup = cgroup_of(task)};
  bpf_seq_write(context->meta->seq, &sum, sizeof sum);
  return 0;
}
