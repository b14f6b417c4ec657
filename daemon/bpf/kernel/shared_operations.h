#pragma once

// What the programs for system calls and disk requests share with the daemon. Both of those are
// operations: each has a name, a target, an outcome, bytes and a duration.

#include "daemon/bpf/kernel/shared.h"

#ifdef __cplusplus
namespace opsample::bpf {
#endif
// NOLINTBEGIN(modernize-avoid-c-arrays)

enum {
  // A call goes by its number. Those of 32-bit programs come second, and then socketcall's parts.
  kCallsOfAbi = 640,
  kFirstSocketCall = 2 * kCallsOfAbi,
  kSocketCalls = 32,
  kUnknownCall = kFirstSocketCall,  // socketcall has no part 0
  kCallNumbers = kFirstSocketCall + kSocketCalls,

  kLargestError = 4094,
  kUnfinished = 4095,

  kSlowCall = 1000000,  // in nanoseconds; its stack is always taken
  kWindow = 100000000,  // no sum crosses a multiple of this, so each lies in one slice of time
  kSumsInTable = 512,
  kKnownTargets = 1 << 17,
  kLongestTarget = 1024,
  kLongestFileName = 256,
};

enum CallTrait {
  kDescriptorArgument = 3,  // which argument is its target, from 1; 0 if none is
  kReturnsTarget = 1 << 2,
  kChangesTarget = 1 << 3,
  kNeedsEmptyPath = 1 << 4,  // otherwise the descriptor is only where the path starts
  kReturnsBytes = 1 << 5,
  kReturnsMessages = 1 << 6,
  kReplacesRegisters = 1 << 7,  // afterwards they are no longer the caller's
  kCannotFail = 1 << 8,
  kIsSocketCall = 1 << 9,
  kNeverReturns = 1 << 10,
  kTakesPeer = 1 << 11,  // its second and third arguments are a socket's address
};

enum RequestName { kDiskRead, kDiskWrite, kDiskWriteback, kDiskFlush, kDiskDiscard };

// In place of a pid, for a disk request that no recorded process made.
enum Requester { kByWriteback = -2, kByKernel = -3, kByOtherProcess = -4, kByUnknown = -5 };

// A target goes by a hash of its name, with one of these in its lowest bits. 0 is none.
enum TargetType { kFileTarget = 1, kSocketTarget, kPipeTarget, kTargetTypeBits = 3 };
enum { kMetadataTarget = 4 | kFileTarget };

struct OperationControl {
  __u64 since;  // 0 while nothing is recorded
  __u64 first_window;
  __u64 seed;            // of the targets' hashes, so that nobody can make two names collide
  __u64 longest_period;  // the most time in calls from one stack to the next; 0 for no stacks
  __u16 traits[kCallNumbers];
};

struct OperationKey {
  __u64 target;
  __u64 thread;  // the pid in the upper half
  __u64 rest;    // see rest_of_key
};

// The scope is a request's device. For a call it tells one exec of a thread from the next.
static inline __u64 rest_of_key(__u64 name, __u64 error, __u64 bucket, __u64 scope) {
  return name | error << 12 | bucket << 24 | scope << 32;
}

// Four for each power of two.
static inline __u64 latency_bucket(__u64 nanoseconds) {
  __u64 power = 0;
  for (__u64 step = 32; step > 0; step /= 2) {
    // Without a branch, which the verifier would follow both ways.
    power += (-(nanoseconds >> power >> step) >> 63) * step;
  }
  return 4 * power + (nanoseconds << 2 >> power & 3);
}

// Operations with one key on one CPU. Only the program changes the figures, and they only grow, so
// the daemon takes the difference between two readings. A sum that must make room is sent whole.
struct OperationSum {
  __u8 kind;
  __u8 unused;
  __u16 slot;
  __u32 table;
  __u64 sequence;  // odd while it changes
  struct OperationKey key;
  __u64 first, last;  // when its first and its last operation ended
  __u64 calls, bytes, time, longest;
  __u64 cgroup;
  __u64 born;     // the sequence at which it took this slot
  __u64 read_at;  // the sequence at which the daemon last read it
};

// Each program has a table of its own on each CPU, so a table has one writer and needs no lock.
enum SumTableKind { kCallSums, kRequestSums, kBioSums };
struct SumTable {
  __u64 changes;
  __u64 lost;
  __u64 window_end;
  __u64 quick_time;  // spent in calls that were not slow
  __u64 next_stack;  // is taken when that reaches this
  __u64 period;
  struct OperationSum sums[kSumsInTable];
};

// Comes before the stack of a call, which is then in no sum. The stack's period is how much of
// other calls' time it stands for.
struct CallMessage {
  __u8 kind;
  __u8 unused[7];
  struct OperationKey key;
  __u64 bytes, time;
  __u64 address;
};

struct KnownTarget {
  __u64 check;  // key ^ target, so that a half-written entry matches no key
  __u64 target;
};

enum TargetForm {
  kPath,      // names that end in a zero, from the file's own up to the root
  kCutPath,   // the same, without reaching the root
  kOwnName,   // of a file that is in no folder
  kPipeForm,  // this and the next have only the number of their inode
  kSocketPair,
  kUnixAddress,
  kInet4Address,
  kInet6Address,
};

// Comes before the first operation that has the target. Followed by `size` bytes.
struct TargetMessage {
  __u8 kind;
  __u8 unused[7];
  __u64 target;
  __u64 inode;
  __u8 form;
  __u8 is_listening;
  __u16 protocol;
  __u16 port;
  __u16 size;
};

// NOLINTEND(modernize-avoid-c-arrays)
#ifdef __cplusplus
}  // namespace opsample::bpf
#endif
