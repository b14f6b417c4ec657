#pragma once

// What the BPF programs and the daemon both read. It is C, and C++ too.
//
// The daemon writes the maps through mmap alone. While it updated one by system call, the kernel
// would drop that CPU's samples.

#include <linux/types.h>

#ifdef __cplusplus
namespace opsample::bpf {
#endif
// NOLINTBEGIN(modernize-avoid-c-arrays)

enum {
  kWays = 4,  // the caches are set-associative: a key can be in this many adjacent slots

  // Unwind rules are cached in lines, each for 512 bytes of code. Where that code has more than
  // kRowsInLine rules, its line says kSeeFineLines, and each 64 bytes get a line of their own.
  kLineShift = 9,
  kFineLineShift = 6,
  kLines = 1 << 16,
  kRowsInLine = 29,
  kRules = 1 << 14,
  kNoRule = 0,  // the daemon has to unwind this
  kSeeFineLines = 1,
  kFirstRule = 2,

  kProcesses = 1 << 10,
  kMappingsInProcess = 128,

  kMostUserFrames = 4096,
  kMostKernelFrames = 128,
  kMostRegisters = 33,
  kPageSize = 4096,
  kMostEvents = 16,

  kMostPythonFrames = 1024,
  kPythonStamps = 1 << 16,
  kLongestPythonText = 2048,  // in bytes
  kLongestLineTable = 1 << 15,
  kPythonStructSize = 256,  // the fields of frames and code objects lie below this

  kBusyThreads = 1 << 12,
  kWaitSites = 16,
  kNoSite = 0xff,
  kMostPids = 1 << 22,
};

// The first three carry stacks, and each has a workspace on each CPU.
enum Ring { kStackRing, kWaitStackRing, kCallRing, kSwitchRing, kSumRing, kRingsOfCpu };

struct Control {
  __u32 depth;
  __u32 largest_copy;   // of a stack whose top is known
  __u32 blind_copy;     // of a stack whose top is not known
  __u32 copies_always;  // so that the daemon can check the kernel's frames
  __u32 clock;          // for the `used` fields; the daemon advances it
  __u32 follows_waits;
  __u32 follows_everyone;
  __u32 cpus;  // possible CPUs, online or not
};

enum RuleFlag {
  kIsOutermost = 1 << 0,
  kCountsFromFramePointer = 1 << 1,
  kSavesReturnAddress = 1 << 2,
  kSavesFramePointer = 1 << 3,
  kSavesStackPointer = 1 << 4,
  kSavesLinkRegister = 1 << 5,
  kHoldsOnlyForCallers = 1 << 6,
  // These mean what they do in an UnwindRule.
  kIsSignalFrame = 1 << 7,
  kIsEnteredByReturn = 1 << 8,
  kKeepsFramePointer = 1 << 9,
  kIsByFramePointer = 1 << 10,
  kSwitchesStacks = 1 << 11,
  kSkipsCaller = 1 << 12,
  kHasFrameRecord = 1 << 13,  // keeps_frame_pointer() holds
};

// An UnwindRule, for the registers that the kernel follows. The slots are offsets from the CFA.
struct Rule {
  __u32 flags;
  __s32 cfa_offset;
  __s32 return_slot;
  __s32 frame_slot;
  __s32 stack_slot;
  __s32 link_slot;
};

// A place in code is its image's number in the upper half, and its file offset in the lower.
static inline __u64 line_key(__u64 place, unsigned shift) {
  return (place >> shift << 1) | (shift == kFineLineShift);
}

static inline __u32 first_way(__u64 key, __u32 entries) {
  return (__u32)((key * 0x9e3779b97f4a7c15) >> 40) & (entries - kWays);
}

// The daemon clears the key while it rewrites a line, and a reader checks the key again.
struct Line {
  __u64 key;
  __u32 used;
  __u32 rows[kRowsInLine];  // in order: an offset in the upper half, and a rule in the lower
};

struct CodeMapping {
  __u64 start;
  __u64 place;  // of its first byte
  __u32 size;
  __u32 rule;  // for all of it, if it is generated code
};

// A process's CPython: two addresses, and the offsets of fields in its structures.
struct PythonRuntime {
  __u64 interpreters;  // where the first one's address is; 0 if the process has no Python
  __u64 code_type;
  __u16 minor_version;
  __u16 interpreter_next, interpreter_threads;
  __u16 thread_next, thread_id, thread_frame;
  __u16 frame_previous, frame_code, frame_position, frame_owner;
  __u16 code_name, code_file, code_lines, code_first_line, code_bytecode;
  __u16 ascii_text;
};

// The version is 0 while the daemon rewrites it.
struct ProcessMappings {
  __u64 key;  // changes with each fork and exec
  __u32 version;
  __u32 used;
  __u32 is_ignored;
  __u32 count;
  struct PythonRuntime python;
  struct CodeMapping mappings[kMappingsInProcess];  // in order
};

enum MessageKind {
  kStackMessage,
  kPageMessage,
  kPythonCodeMessage,
  kLeftCpu,
  kGotCpu,
  kWasWoken,
  kBurstEnded,
  kCallMessage,
  kSumMessage,
  kTargetMessage,
};

enum Outcome {
  kNotWalked,
  kWalkedWhole,
  kWalkedToDepthLimit,
  kHasNoUserSide,
};

enum StackFlag {
  kIsCopied = 1 << 0,
  kIs32Bit = 1 << 1,
  kCopyIsFull = 1 << 2,
  kIsNotCaptured = 1 << 3,
  kHasMorePythonFrames = 1 << 4,
};

enum { kSkippedCaller = 0 };  // in place of a frame

// A code object's address doesn't identify it, since Python reuses the memory of freed ones. It is
// known by its stamp: a hash of its process, address, name, file, first line and line table.
struct PythonFrame {
  __u64 stamp;
  __u32 offset;    // in its bytecode
  __u32 is_entry;  // the outermost of the frames that one call of the evaluation loop runs
};

// Comes before the first stack that has the stamp. Followed by the name, the file and the table.
struct PythonCodeMessage {
  __u8 kind;
  __u8 minor_version;
  __u8 name_width;  // bytes a character
  __u8 file_width;
  __u32 first_line;
  __u64 time;
  __u64 stamp;
  __u16 name_size;
  __u16 file_size;
  __u16 table_size;
  __u16 has_whole_table;
};

// Followed by the kernel's frames, the user's, Python's, and if it is copied the registers in
// perf's order. The pages of a copy come before it.
struct StackMessage {
  __u8 kind;
  __u8 outcome;
  __u8 flags;
  __u8 event;
  __u16 kernel_frames;
  __u16 user_frames;
  __u32 copy;     // as its pages have it
  __u32 dropped;  // samples of this event before it that the kernel didn't run the program for
  __u64 python_frames;
  __u64 time;
  __u64 period;
  __u64 process;
  __u64 missed;  // the address at which the walk stopped
};

// Followed by the bytes.
struct PageMessage {
  __u8 kind;
  __u8 is_of_other_stack;
  __u16 size;
  __u32 copy;
  __u64 address;
};

struct SwitchMessage {
  __u8 kind;
  __u8 is_preempted;
  __u8 new_site;  // this wait's stack goes by that number in the thread's bursts
  __u8 unused[5];
  __u32 pid;
  __u32 tid;
  __u64 time;
  __u64 run_delay;  // as in /proc/PID/schedstat
};

// The sums of a thread's waits at one stack, which is known by its hash.
struct WaitSite {
  __u64 hash;
  __u64 waits;
  __u64 time;
  __u64 runnable;
};

// A thread that switches often. During a burst (see waits.h) its waits are added up here, and no
// message is sent for each. When the burst ends, this whole structure is sent.
struct BusyThread {
  __u8 kind;
  __u8 site;  // of the wait that is going on
  __u8 next_site;
  __u8 streak;     // of waits at known sites
  __u32 tid;       // 0 if it is free
  __u64 sequence;  // odd while it changes
  __u64 began;     // 0 outside a burst
  __u64 changed;
  __u64 run_delay;  // when it left the CPU
  struct WaitSite sites[kWaitSites];
};

// The programs know a sampling event by the `sig_data` of its attributes, which children inherit:
// its index, and these.
enum EventFlag {
  kIsClock = 1 << 8,
  kFiresAtEveryPeriod = 1 << 9,  // so a gap in its samples shows that some were dropped
};

// NOLINTEND(modernize-avoid-c-arrays)
#ifdef __cplusplus
}  // namespace opsample::bpf
#endif
