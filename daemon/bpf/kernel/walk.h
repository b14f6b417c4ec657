#pragma once

// Walks the current thread's user stack by the rules that the daemon has taught. It takes the steps
// of step_out() in unwind/frame_state.cpp, and gives up wherever that would not be done.

#include "daemon/bpf/kernel/kernel_types.h"
#include "daemon/bpf/kernel/shared.h"

enum {
  kWindowSize = 1024,
  kMostWords = kMostKernelFrames + kMostUserFrames + 2 * kMostPythonFrames,
  kMostNewCode = 128,  // in one stack
  kStampedBytes = 1024,
};

// The state of python.h.
struct PythonWalk {
  struct PythonRuntime runtime;
  __u64 thread_pointer;
  __u64 interpreter, thread, frame;  // the next of each to look at
  __u64 code, stamp;                 // of the last frame
  __u64 reads;
  __u64 contents, contents_size, contents_width, contents_hash;  // of the last string or bytes
  __u64 frame_words[kPythonStructSize / sizeof(__u64)];
  __u64 code_words[kPythonStructSize / sizeof(__u64)];
  __u64 tail[kStampedBytes / sizeof(__u64) + 1];

  __u64 new_count;
  struct {
    __u64 address, stamp;
  } new_code[kMostNewCode];
  struct PythonCodeMessage message;
  __u8 message_bytes[2 * kLongestPythonText + kLongestLineTable];
};

// A CPU's working memory. An interrupt for a sample may come in the middle of a wait's walk, so
// each ring of stacks has its own.
struct Workspace {
  struct Registers registers;
  __u64 pc, sp, fp, lr;  // sp and lr are 0 where they are not known
  __u64 fp_slot;         // if it isn't 0, fp has yet to be read from there
  __u64 other_stack;     // where the walk arrived after a switch of stacks
  __u64 hash;
  __u32 is_in_call;  // pc is a return address
  __u32 process;
  __u32 depth;
  __u32 clock;
  struct CodeMapping mapping;  // of the last frame
  __u64 window_start;          // 1 if there is none
  __u64 window[kWindowSize / sizeof(__u64)];

  struct StackMessage message;
  __u64 words[kMostWords + kMostRegisters + 1];

  __u64 copy_next, copy_end, copied_bytes;
  __u32 copy_skips_holes;
  struct PageMessage page;
  __u8 page_bytes[kPageSize];

  struct PythonWalk python;
};

ARRAY_MAP(control, struct Control, 1, BPF_F_MMAPABLE);
ARRAY_MAP(rules, struct Rule, kRules, BPF_F_MMAPABLE);
ARRAY_MAP(lines, struct Line, kLines, BPF_F_MMAPABLE);
ARRAY_MAP(processes, struct ProcessMappings, kProcesses, BPF_F_MMAPABLE);
ARRAY_MAP(workspaces, struct Workspace, 1, 0);  // the daemon sets how many

enum { kGoOn, kStop };  // as bpf_loop takes them

static __always_inline __u64 mix(__u64 hash, __u64 value) {
  hash = (hash ^ value) * 0x9e3779b97f4a7c15;
  return hash ^ hash >> 29;
}

static __always_inline bool read_word(__u64 address, __u64* word) {
  return bpf_probe_read_user(word, sizeof *word, (const void*)address) == 0;
}

// bpf_probe_read_user has a high fixed cost, so the stack is read kWindowSize bytes at a time, and
// the next few frames are usually served from that window.
static __always_inline bool read_stack(struct Workspace* work, __u64 address, __u64* word) {
  const __u64 start = address & -(__u64)kWindowSize;
  if (address % sizeof *word != 0) return false;
  if (start != work->window_start) {
    work->window_start = 1;
    if (bpf_probe_read_user(work->window, kWindowSize, (const void*)start) != 0) return false;
    work->window_start = start;
  }
  *word = work->window[address % kWindowSize / sizeof *word];
  return true;
}

// Finds the line in the cache, and its last row at or before `offset` by binary search. The daemon
// may be rewriting the line meanwhile, so the key is read again at the end.
//
// Like the other __noinline functions it isn't static, so the verifier checks it once and not at
// every call.
__noinline int rule_in_line(__u64 key, __u32 offset, __u32 clock) {
  const __u32 first = first_way(key, kLines);
  for (__u32 way = 0; way < kWays; ++way) {
    struct Line* line = entry_of(&lines, first + way);
    if (!line) break;
    const __u64 found = READ_ONCE(line->key);
    if (found != key) continue;
    const __u32* row = AFTER(found, &line->rows[0]);
    const __u32 limit = offset << 16 | 0xffff;
    if (row[kRowsInLine - 16] <= limit) row += kRowsInLine - 16;
    for (int step = 8; step > 0; step /= 2) {
      if (row[step] <= limit) row += step;
    }
    const __u32 rule = *row & 0xffff;
    if (line->used != clock) line->used = clock;
    return READ_ONCE(AFTER(rule, line)->key) == key ? (int)rule : kNoRule;
  }
  return kNoRule;
}

// Binary search for the mapping that holds the address, which is copied to `work->mapping`.
__noinline int find_mapping(__u32 workspace, __u64 address) {
  struct Workspace* work = entry_of(&workspaces, workspace);
  if (!work) return false;
  const struct ProcessMappings* process = entry_of(&processes, work->process);
  if (!process) return false;
  __u64 index = 0;
  for (__u64 step = kMappingsInProcess / 2; step > 0; step /= 2) {
    if (index + step < process->count && process->mappings[index + step].start <= address)
      index += step;
  }
  work->mapping = process->mappings[index];
  return process->count > 0 && address - work->mapping.start < work->mapping.size;
}

static __always_inline bool is_in_a_mapping(struct Workspace* work, __u32 workspace,
                                            __u64 address) {
  return address - work->mapping.start < work->mapping.size || find_mapping(workspace, address);
}

__noinline int rule_at(__u32 workspace, __u64 address) {
  struct Workspace* work = entry_of(&workspaces, workspace);
  if (!work || !is_in_a_mapping(work, workspace, address)) return kNoRule;
  if (work->mapping.rule != kNoRule) return (int)work->mapping.rule;
  const __u64 place = work->mapping.place + (address - work->mapping.start);
  const int rule =
      rule_in_line(line_key(place, kLineShift), place & ((1 << kLineShift) - 1), work->clock);
  if (rule != kSeeFineLines) return rule;
  return rule_in_line(line_key(place, kFineLineShift), place & ((1 << kFineLineShift) - 1),
                      work->clock);
}

// Pointer authentication puts a signature in the unused top bits of a return address. The address
// width depends on the kernel's build, so this tries each, widest first, until the result is in
// mapped code.
__noinline int remove_signature(__u32 workspace) {
  struct Workspace* work = entry_of(&workspaces, workspace);
  if (!work) return false;
  const __u64 widths = 52 | 48 << 8 | 47 << 16 | 42 << 24 | 39ULL << 32;
  for (int shift = 0; shift < 40; shift += 8) {
    const __u64 address = work->pc & ((1ULL << (widths >> shift & 0xff)) - 1);
    if (is_in_a_mapping(work, workspace, address - 1)) {
      work->pc = address;
      return true;
    }
  }
  return false;
}

static __always_inline bool add_frame(struct Workspace* work, __u64 address) {
  __u64 index = work->message.kernel_frames + work->message.user_frames;
  OPAQUE(index);
  if (work->message.user_frames >= work->depth || index >= kMostKernelFrames + kMostUserFrames) {
    work->message.outcome = kWalkedToDepthLimit;
    return false;
  }
  work->words[index] = address;
  work->hash = mix(work->hash, address);
  ++work->message.user_frames;
  return true;
}

static __always_inline bool find_cfa(struct Workspace* work, const struct Rule* rule, __u64* cfa) {
  const bool from_frame_pointer = (rule->flags & kCountsFromFramePointer) != 0;
  if (!from_frame_pointer && work->sp != 0) {
    *cfa = work->sp + rule->cfa_offset;
    return true;
  }
  if (!from_frame_pointer && (rule->flags & kHasFrameRecord) == 0) return false;
  if (work->fp_slot != 0 && !read_stack(work, work->fp_slot, &work->fp)) return false;
  work->fp_slot = 0;
  *cfa = from_frame_pointer ? work->fp + rule->cfa_offset : work->fp - rule->frame_slot;
  return true;
}

__noinline int step_out(__u32 workspace, __u32 number) {
  struct Workspace* work = entry_of(&workspaces, workspace);
  const struct Rule* rule = entry_of(&rules, number);
  __u64 cfa = 0;
  if (!work || !rule || !find_cfa(work, rule, &cfa)) return false;
  const __u32 flags = rule->flags;
  // In an epilogue, CFI still lists registers as saved after they have been popped. A slot below
  // the stack pointer is ignored, since the register already holds the caller's value.
  const bool may_have_popped =
      work->sp == work->registers.sp && (flags & (kKeepsFramePointer | kIsByFramePointer)) == 0;
  const __u64 lowest_slot = may_have_popped ? work->sp : 0;

  __u64 pc = work->lr;
  __u64 sp = cfa;
  if ((flags & kSavesReturnAddress) != 0 && cfa + rule->return_slot >= lowest_slot &&
      !read_stack(work, cfa + rule->return_slot, &pc)) {
    return false;
  }
  if ((flags & kSavesFramePointer) != 0 && cfa + rule->frame_slot >= lowest_slot)
    work->fp_slot = cfa + rule->frame_slot;
  if ((flags & kSavesStackPointer) != 0 && !read_stack(work, cfa + rule->stack_slot, &sp))
    return false;
  work->lr = 0;
  if ((flags & kSavesLinkRegister) != 0 && !read_stack(work, cfa + rule->link_slot, &work->lr))
    return false;

  if ((flags & (kSavesStackPointer | kSwitchesStacks)) != 0) {
    work->other_stack = sp;
  } else if (sp < work->sp) {
    return false;
  }
  work->pc = pc;
  work->sp = IS_ARM64 && (flags & kIsByFramePointer) != 0 ? 0 : sp;
  work->is_in_call = (flags & kIsSignalFrame) == 0;
  return pc != 0;
}

__noinline int walk_one_frame(__u32 workspace) {
  struct Workspace* work = entry_of(&workspaces, workspace);
  if (!work) return kStop;
  if (IS_ARM64 && work->is_in_call) remove_signature(workspace);
  const __u64 inside = work->pc - work->is_in_call;
  work->message.missed = inside;
  const __u32 number = rule_at(workspace, inside);
  const struct Rule* rule = number >= kFirstRule ? entry_of(&rules, number) : NULL;
  if (!rule || ((rule->flags & kHoldsOnlyForCallers) != 0 && !work->is_in_call)) return kStop;
  const __u32 flags = rule->flags;
  if (!add_frame(work, (flags & kIsEnteredByReturn) != 0 ? work->pc : inside)) return kStop;
  if ((flags & kIsOutermost) != 0) {
    work->message.outcome = kWalkedWhole;
    return kStop;
  }
  if (!step_out(workspace, number)) return kStop;
  return (flags & kSkipsCaller) == 0 || add_frame(work, kSkippedCaller) ? kGoOn : kStop;
}

static long walk_frames(__u32 index __attribute__((unused)), const __u32* workspace) {
  return walk_one_frame(*workspace) == kGoOn ? kGoOn : kStop;
}

static __always_inline __u64 process_key(const struct task_struct* task) {
  return mix(mix(mix(0, task->tgid), task->group_leader->start_time), task->self_exec_id) | 1;
}

// Its index; kProcesses if the daemon has not told of it.
__noinline int find_process(__u64 key, __u32 clock) {
  const __u32 first = first_way(key, kProcesses);
  for (__u32 way = 0; way < kWays; ++way) {
    struct ProcessMappings* process = entry_of(&processes, first + way);
    if (process && READ_ONCE(process->key) == key) {
      if (process->used != clock) process->used = clock;
      return (int)(first + way);
    }
  }
  return kProcesses;
}

// Adds the user's frames to the message, and sets its outcome. The daemon may rewrite the process's
// mappings during the walk. If their version has changed by the end, the result is discarded.
static __always_inline void walk_user_stack(struct Workspace* work, __u32 workspace,
                                            const struct ProcessMappings* process) {
  const __u32 version = READ_ONCE(process->version);
  if (version == 0 || READ_ONCE(AFTER(version, process)->key) != work->message.process) return;
  work->pc = work->registers.pc;
  work->sp = work->registers.sp;
  work->fp = work->registers.fp;
  work->lr = LINK_REGISTER(&work->registers);
  work->fp_slot = 0;
  work->is_in_call = false;
  work->mapping.size = 0;
  work->window_start = 1;
  bpf_loop(kMostUserFrames + 1, walk_frames, &workspace, 0);
  if (READ_ONCE(AFTER(work->mapping.start, process)->version) != version)
    work->message.outcome = kNotWalked;
}
