#pragma once

// Takes the current thread's stack and sends it to the daemon: as frames if the walk gets to the
// end, and else as a copy.

#include "daemon/bpf/kernel/python.h"

struct {
  __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
  __uint(max_entries, 1);  // the daemon sets how many
  __type(key, __u32);
  __type(value, __u32);
} rings SEC(".maps");

struct Capture {
  void* context;
  struct Workspace* work;
  __u32 workspace;
  __u32 ring;
};

static __always_inline bool send(void* context, __u32 ring, void* message, __u64 size) {
  return bpf_perf_event_output(context, &rings, bpf_get_smp_processor_id() * kRingsOfCpu + ring,
                               message, size) == 0;
}

static __always_inline bool begin_capture(struct Capture* capture, void* context, enum Ring ring) {
  const struct Control* settings = entry_of(&control, 0);
  if (!settings) return false;
  const __u32 workspace = settings->cpus * ring + bpf_get_smp_processor_id();
  struct Workspace* work = entry_of(&workspaces, workspace);
  if (!work) return false;
  *capture = (struct Capture){context, work, workspace, ring};
  work->message = (struct StackMessage){.kind = kStackMessage, .copy = work->message.copy + 1};
  work->depth = settings->depth;
  work->clock = settings->clock;
  work->hash = work->other_stack = work->copied_bytes = work->python.reads = 0;
  return true;
}

static __always_inline void take_kernel_stack(const struct Capture* capture) {
  struct Workspace* work = capture->work;
  const long bytes =
      bpf_get_stack(capture->context, work->words, (kMostKernelFrames - 1) * sizeof(__u64), 0);
  work->message.kernel_frames = bytes > 0 ? bytes / sizeof(__u64) : 0;
}

static long send_python_code(__u32 index, const struct Capture* capture) {
  struct Workspace* work = capture->work;
  __u64 size = describe_python_code(capture->workspace, index);
  OPAQUE(size);
  if (size > sizeof work->python.message + sizeof work->python.message_bytes) return kStop;
  work->python.reads += size / 256;
  if (size == 0 || !send(capture->context, capture->ring, &work->python.message, size))
    forget_stamp(work->python.message.stamp);
  return kGoOn;
}

// False if the daemon has no use for this process's stacks. `kernel_sp` is 0 unless the kernel has
// been interrupted.
static __always_inline bool take_user_stack(struct Capture* capture, __u64 kernel_sp) {
  struct Workspace* work = capture->work;
  struct task_struct* task = bpf_get_current_task_btf();
  const __u64 saved = bpf_task_pt_regs(task);
  bpf_probe_read_kernel(&work->registers, sizeof work->registers, (const void*)saved);
  // The kernel's workers for a process, such as io_uring's, have no program counter.
  if (!task->mm || (task->flags & PF_KTHREAD) != 0 || work->registers.pc == 0) {
    work->message.outcome = kHasNoUserSide;
    return true;
  }
  // If the kernel's stack pointer is inside the saved pt_regs, an NMI has interrupted the entry
  // code while it was still pushing them, and they are incomplete. `saved` is passed through a
  // probe read to make it a plain number for the verifier.
  __u64 address = 0;
  bpf_probe_read_kernel(&address, sizeof address, &saved);
  if (kernel_sp > address && kernel_sp <= address + sizeof work->registers) {
    work->message.flags |= kIsNotCaptured;
    return true;
  }
  work->message.process = process_key(task);
  work->message.missed = work->registers.pc;
  work->process = find_process(work->message.process, work->clock);
  const struct ProcessMappings* process = entry_of(&processes, work->process);
  if (process && process->is_ignored) return false;
  if (IS_32_BIT(&work->registers)) {
    work->message.flags |= kIs32Bit;
    return true;
  }
  if (process) walk_user_stack(work, capture->workspace, process);
  if (work->message.outcome == kNotWalked) work->message.user_frames = 0;

  // A child that has not exec'd has its parent's interpreter.
  if (!process && task->real_parent->self_exec_id == task->self_exec_id)
    process = entry_of(&processes, find_process(process_key(task->real_parent), work->clock));
  if (!process || process->python.interpreters == 0) return true;
  work->python.runtime = process->python;
  work->python.thread_pointer = THREAD_POINTER(task);
  walk_python_stack(capture->workspace);
  bpf_loop(work->python.new_count, send_python_code, capture, 0);
  return true;
}

// Sends the next page of a stack copy as a message of its own. BPF can't fault a page in, so
// reading one that is not resident fails. With `copy_skips_holes` that page is left out; otherwise
// the copy ends there. A full ring is signalled by setting `copied_bytes` to ~0.
static long send_pages(__u32 index __attribute__((unused)), const struct Capture* capture) {
  struct Workspace* work = capture->work;
  const __u64 address = work->copy_next;
  if (address >= work->copy_end) return kStop;
  __u64 size = kPageSize - address % kPageSize;
  OPAQUE(size);
  if (size > kPageSize) return kStop;
  work->copy_next += size;
  if (bpf_probe_read_user(work->page_bytes, size, (const void*)address) != 0) {
    if (work->copy_skips_holes) return kGoOn;
    if (!work->page.is_of_other_stack) work->message.flags &= ~kCopyIsFull;
    return kStop;
  }
  work->page.size = size;
  work->page.address = address;
  work->copied_bytes += size;
  if (send(capture->context, capture->ring, &work->page, sizeof work->page + size)) return kGoOn;
  work->copied_bytes = ~0ULL;
  return kStop;
}

static __always_inline bool send_memory(struct Capture* capture, __u64 start, __u64 size) {
  capture->work->copy_next = start;
  capture->work->copy_end = start + size;
  bpf_loop(size / kPageSize + 2, send_pages, capture, 0);
  return capture->work->copied_bytes != ~0ULL;
}

// How far it is to the top of the thread's own stack; 0 if it is on another, such as a coroutine's.
static __always_inline __u64 bytes_in_use(__u64 sp) {
  const __u64 largest_stack = 64 << 20;
  const struct task_struct* task = bpf_get_current_task_btf();
  const __u64 to_arguments = task->mm->start_stack - sp;
  if (to_arguments < largest_stack) return to_arguments + sizeof(__u64);
  // For other threads, the C libraries put the thread control block just above the stack, and the
  // thread pointer points to it. On x86-64 its first word is its own address, which tells it from
  // Go's use of that register.
  const __u64 own_data = THREAD_POINTER(task);
  __u64 first_word = own_data;
  if (!IS_ARM64) read_word(own_data, &first_word);
  return own_data - sp < largest_stack && first_word == own_data ? own_data - sp : 0;
}

// Follows frame pointers through the part of the stack that was copied. If they lead out of it,
// `other_stack` is set to where they lead, so that some memory there can be copied too.
static long follow_frame_pointers(__u32 links, const struct Capture* capture) {
  struct Workspace* work = capture->work;
  const __u64 largest_frame = 1 << 20, record = work->fp;
  if (!read_word(record, &work->fp)) return kStop;
  if (record >= work->registers.sp && record < work->copy_end)
    return work->fp != record ? kGoOn : kStop;
  // Code that keeps no frame pointer may have anything in that register.
  if (links > 0 || work->fp - record - 1 < largest_frame) work->other_stack = record;
  return kStop;
}

// Sends the stack's bytes for the daemon to unwind: up to the top of the stack if that is known and
// within the limit, and otherwise a fixed amount. False if the ring is full.
static __always_inline bool send_copy(struct Capture* capture, const struct Control* settings) {
  const __u64 other_stack_below = 256, other_stack_bytes = 16 << 10, most_links = 256;
  struct Workspace* work = capture->work;
  const __u64 sp = work->registers.sp;
  const __u64 in_use = bytes_in_use(sp);
  const __u64 limit = in_use != 0 ? settings->largest_copy : settings->blind_copy;
  const bool is_full = in_use == 0 || in_use > limit;
  work->message.flags |= is_full ? kIsCopied | kCopyIsFull : kIsCopied;
  work->page = (struct PageMessage){.kind = kPageMessage, .copy = work->message.copy};
  work->copy_skips_holes = in_use != 0;
  if (!send_memory(capture, sp, is_full ? limit : in_use)) return false;

  // Go, and a signal handler on a stack of its own, have their outer callers elsewhere.
  work->fp = work->registers.fp;
  if (work->other_stack == 0) bpf_loop(most_links, follow_frame_pointers, capture, 0);
  const __u64 other = work->other_stack;
  if (other < kPageSize || (other >= sp && other < work->copy_end)) return true;
  work->page.is_of_other_stack = work->copy_skips_holes = true;
  return send_memory(capture, other - other_stack_below, other_stack_bytes);
}

// Writes the registers in the order of PERF_SAMPLE_REGS_USER, and returns how many there are.
static __always_inline __u64 put_in_perfs_order(const struct Registers* from, __u64* to) {
#if defined(OPSAMPLE_FOR_X86_64)
  const __u64 ordered[] = {from->ax,  from->bx,  from->cx,  from->dx,  from->si, from->di,
                           from->fp,  from->sp,  from->pc,  from->r8,  from->r9, from->r10,
                           from->r11, from->r12, from->r13, from->r14, from->r15};
  __builtin_memcpy(to, ordered, sizeof ordered);
  return sizeof ordered / sizeof(__u64);
#else
  bpf_probe_read_kernel(to, kMostRegisters * sizeof(__u64), from);
  return kMostRegisters;
#endif
}

// False if the ring is full.
static __always_inline bool send_stack(struct Capture* capture) {
  struct Workspace* work = capture->work;
  struct StackMessage* message = &work->message;
  const struct Control* settings = entry_of(&control, 0);
  if (!settings) return false;
  const bool needs_copy =
      message->process != 0 && (message->outcome == kNotWalked || settings->copies_always);
  if (needs_copy && !send_copy(capture, settings)) return false;
  __u64 words = words_in(message);
  OPAQUE(words);
  if (words > kMostWords) return false;
  if (needs_copy) words += put_in_perfs_order(&work->registers, &work->words[words]);
  return send(capture->context, capture->ring, message, sizeof *message + words * sizeof(__u64));
}
