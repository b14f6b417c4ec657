#pragma once

// The rows of schema.sql, which documents their fields.

#include <algorithm>
#include <compare>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/base/types.h"
#include "libsample/elf/image_identity.h"

namespace opsample {

// Ids start at 1. An id of 0 stands for none, and ageing makes rows with negative ones.
enum class RunId : std::int64_t {};
enum class EventId : std::int64_t {};
enum class ImageId : std::int64_t {};
enum class ProcessId : std::int64_t {};
enum class ThreadId : std::int64_t {};
enum class FrameId : std::int64_t {};
enum class StackId : std::int64_t {};
enum class SliceId : std::int64_t {};
enum class TargetId : std::int64_t {};

inline constexpr Cpu kUnknownCpu{-1};

// The path of an image that stands in a stack for callers that are not known.
inline constexpr std::string_view kSkippedCallerName = "[skipped caller]";

enum class ImageKind {
  kElf,
  kVdso,
  kKernel,
  kModule,
  kBpf,
  kAnonymous,
  kCode,  // one function of a script, as bytecode or compiled: see code_tables.sql
  kUnknown,
  kExcluded,
};

enum class Language {
  kStub,  // code that a runtime generates for its own use
  kPython,
  kJavaScript,
  kJava,
};

enum class LossCause {
  kRingFull,       // the daemon did not read the ring in time
  kHardware,       // the PMU's driver dropped samples
  kThrottled,      // the kernel stopped an event that interrupted too often
  kStoreFailed,    // the session could not be written
  kTracking,       // records of mappings were lost, so some samples have no image
  kUnsampled,      // CPU time of a command that its per-task events did not see
  kBpfBusy,        // the kernel drops a sample that comes while other BPF work is going on
  kExpired,        // stored, and later dropped for the session's limits
  kLostFrees,      // live blocks were given up, since any of them may have been freed
  kTooManyBlocks,  // the daemon was following as many live blocks as it can
};

enum class StackEnding {
  kWhole,
  kCopyTooSmall,
  kDepthLimit,
  kNoUnwindInfo,
  kOverload,
  kNotCaptured,
  kUntouchedPage,
  kFramePointer,  // where the kernel's walk stopped, which proves nothing
  kAged,          // the callers were given up for the session's size limit
  kSkid,          // a precise sample's stack could not be shown to be that of its address
  kUnreadable,    // a file on the way could not be read at that time
  kNoRoom,        // its unwind table had been dropped to bound the daemon's memory
  kOtherStack,    // its outer callers are on a stack that was not copied
  kRemapped,      // the kernel walked it by the rules of code that had just been replaced
};

// How much ageing has left of a slice. `slices.detail` holds these numbers, and each step includes
// those with lower ones.
enum class SliceDetail : std::int32_t {
  kFull = 0,
  kWidened = 1,
  kWithoutCpus = 2,
  kWithoutExitedThreads = 3,  // they are one for each application and cgroup
  kWithoutStacks = 4,
  kDropped = 5,  // only its losses are left
};

// `counts.state` holds these numbers.
enum class ThreadState : std::int32_t {
  kRunning = 0,
  kRunnable = 1,  // waiting for a CPU; the others are blocked
  kLock = 2,
  kDisk = 3,
  kNetwork = 4,  // or a pipe, a terminal, or a poll of any of them
  kSleep = 5,
  kChild = 6,
  kOther = 7,
  kUnknown = 8,    // there was no kernel stack to tell by
  kCondition = 9,  // never stored: reports tell it from a lock by the user stack
};

// What an event's figures mean. Code asks for this and for the unit, and never for the name.
enum class EventKind {
  kSamples,    // each stands for a period of the event
  kWaits,      // the weights are the measured time of waits, and the samples count them
  kWallClock,  // never stored: reports add up waits and time on a CPU
  // The heap's. Their samples are allocations, and their period is the mean bytes between two.
  kAllocatedBytes,
  kAllocations,
  kLiveBytes,
  kPeakBytes,
  kLiveBlocks,  // never stored as an event
  // Operations. Their weights are measured times. Only calls have counts, which are by stack.
  kSyscalls,
  kDiskRequests,
};

enum class TargetKind { kFile, kSocket, kPipe };

// The privilege levels at which an event was sampled.
enum class Scope { kBoth, kUser, kKernel };

// What users call the event of waits.
inline constexpr std::string_view kOffCpu = "off-cpu";
inline constexpr std::string_view kHeapLive = "heap-live";
inline constexpr std::string_view kSyscalls = "syscalls";
inline constexpr std::string_view kDiskRequests = "disk-requests";
// The outcome of a call that had not returned when its process or the recording ended.
inline constexpr std::string_view kUnfinished = "unfinished";
// The problem of an image on a hung mount. Reports leave such a path alone, or they would hang too.
inline constexpr std::string_view kNotAnswering = "its file system was not answering";
inline constexpr std::string_view kStackNotSampled = "[stack not sampled]";

// The words that the tables hold.
std::string_view to_text(Unit unit);
std::string_view to_text(EventKind kind);
std::string_view to_text(ImageKind kind);
std::string_view to_text(Language language);
std::string_view to_text(LossCause cause);
std::string_view to_text(StackEnding ending);
std::string_view to_text(TargetKind kind);
void from_text(std::string_view text, TargetKind& kind);
void from_text(std::string_view text, Unit& unit);
void from_text(std::string_view text, EventKind& kind);
void from_text(std::string_view text, ImageKind& kind);
void from_text(std::string_view text, Language& language);
void from_text(std::string_view text, LossCause& cause);
void from_text(std::string_view text, StackEnding& ending);

inline bool is_kernel_code(ImageKind kind) {
  return kind == ImageKind::kKernel || kind == ImageKind::kModule || kind == ImageKind::kBpf;
}

// The target of a run that was limited to no command, process or CPU.
inline constexpr const char* kWholeSystem = "the whole system";

struct RunRow {
  RunId id{};
  WallTime started{};
  WallTime ended{};
  Nanoseconds sampled{};
  std::string host{};
  std::string kernel{};
  std::string machine{};
  std::string cpu_model{};
  std::int64_t cpu_mhz = 0;
  std::int64_t cpus = 0;
  std::string target{};
  std::string settings{};
};

struct EventRow {
  EventId id{};
  RunId run{};
  std::string name{};
  Unit unit = Unit::kEvents;
  std::uint64_t period = 0;
  std::uint64_t frequency = 0;
  bool kernel = true;
  bool user = true;
  std::uint64_t counted = 0;
  Nanoseconds enabled{};
  Nanoseconds running{};
  EventKind kind = EventKind::kSamples;

  Scope scope() const {
    return kernel == user ? Scope::kBoth : user ? Scope::kUser : Scope::kKernel;
  }
  bool measures_time() const { return unit == Unit::kNanoseconds; }
  // Its figure is that of a moment, and no sum over time.
  bool is_level() const {
    return kind == EventKind::kLiveBytes || kind == EventKind::kPeakBytes ||
           kind == EventKind::kLiveBlocks;
  }
  bool is_of_operations() const {
    return kind == EventKind::kSyscalls || kind == EventKind::kDiskRequests;
  }
  bool is_of_heap() const {
    return kind == EventKind::kAllocatedBytes || kind == EventKind::kAllocations || is_level();
  }
};

// heap-allocated, heap-allocations, heap-live and heap-peak.
std::vector<EventRow> heap_events(std::uint64_t distance);

struct ImageRow {
  ImageId id{};
  ImageKind kind = ImageKind::kUnknown;
  std::string path{};
  ImageIdentity identity{};
  std::string anchor{};
  std::string problem{};
};

struct ProcessRow {
  ProcessId id{};
  RunId run{};
  Pid pid{};
  std::string name{};
  ImageId application{};
  bool idle = false;
  std::optional<Pid> parent{};
  std::optional<std::string> command{};
};

// What reports join processes by: the executable or, where that is not known, the name.
struct Application {
  ImageId image{};
  std::string name{};
  bool idle = false;

  auto operator<=>(const Application&) const = default;
};

Application application_of(const ProcessRow& process);

struct ThreadRow {
  ThreadId id{};
  ProcessId process{};
  Tid tid{};
  std::string name{};
  std::string cgroup{};
};

struct FrameRow {
  FrameId id{};
  ImageId image{};
  FileOffset offset{};
};

struct StackRow {
  StackId id{};
  StackId parent{};
  FrameId frame{};
  std::optional<StackEnding> ending{};
};

struct SymbolRow {
  ImageId image{};
  FileOffset offset{};
  std::uint64_t size = 0;
  std::string name{};
};

struct CodeObjectRow {
  ImageId image{};
  Language language{};
  std::string name{};
  std::string file{};
  std::uint32_t first_line = 0;
  std::optional<RuntimeAddress> address{};
  std::string code{};
};

struct CodeLineRow {
  ImageId image{};
  FileOffset offset{};
  std::uint32_t depth = 0;
  std::string name{};
  std::string file{};
  std::uint32_t line = 0;
};

struct SliceRow {
  SliceId id{};
  RunId run{};
  WallTime started{};
  WallTime ended{};
  SliceDetail detail{};
};

// In the order of the table's key.
struct CountKey {
  EventId event{};
  ThreadId thread{};
  ThreadState state{};
  Cpu cpu{};
  FrameId frame{};
  StackId stack{};

  auto operator<=>(const CountKey&) const = default;
};

struct CountRow {
  SliceId slice{};
  CountKey key{};
  Cost cost{};
};

struct RunningRow {
  SliceId slice{};
  ThreadId thread{};
  Nanoseconds time{};
};

struct TotalRow {
  EventId event{};
  ProcessId process{};
  FrameId frame{};
  Cost cost{};
};

struct ApplicationTotalRow {
  EventId event{};
  Application application{};
  FrameId frame{};
  Cost cost{};
};

struct LossRow {
  SliceId slice{};
  EventId event{};
  Cpu cpu{};
  LossCause cause{};
  std::uint64_t samples = 0;
  Nanoseconds duration{};
  std::uint64_t incidents = 0;
};

struct HeapChangeRow {
  SliceId slice{};
  SliceId allocated{};
  EventId event{};
  ThreadId thread{};
  FrameId frame{};
  StackId stack{};
  Cost cost{};  // this and the next wrap around when they are negative
  std::uint64_t blocks = 0;
};

struct HeapSpanRow {
  ProcessId process{};
  WallTime began{};
  std::optional<WallTime> ended{};
};

struct TargetRow {
  TargetId id{};
  RunId run{};
  TargetKind kind{};
  std::string name{};
};

// In the order of the table's key.
struct OperationKey {
  EventId event{};
  ThreadId thread{};
  std::string name{};
  std::string device{};
  TargetId target{};
  std::string outcome{};
  int bucket = 0;

  auto operator<=>(const OperationKey&) const = default;
};

struct OperationSums {
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;
  Nanoseconds total{};
  Nanoseconds longest{};

  OperationSums& operator+=(const OperationSums& more) {
    return *this = {calls + more.calls, bytes + more.bytes, total + more.total,
                    std::max(longest, more.longest)};
  }
};

// The place is that of the longest one.
struct OperationCost {
  OperationSums sums{};
  FrameId frame{};
  StackId stack{};

  OperationCost& operator+=(const OperationCost& more) {
    if (more.sums.longest > sums.longest || frame == FrameId{}) {
      frame = more.frame;
      stack = more.stack;
    }
    sums += more.sums;
    return *this;
  }
};

struct OperationRow {
  SliceId slice{};
  OperationKey key{};
  OperationCost cost{};
};

// Rows that are written in one transaction. One whose id is already there replaces the old one.
struct Batch {
  std::vector<RunRow> runs;
  std::vector<EventRow> events;
  std::vector<ImageRow> images;
  std::vector<ProcessRow> processes;
  std::vector<ThreadRow> threads;
  std::vector<FrameRow> frames;
  std::vector<StackRow> stacks;
  std::vector<SymbolRow> symbols;
  std::vector<CodeObjectRow> code_objects;
  std::vector<CodeLineRow> code_lines;
  std::vector<SliceRow> slices;
  std::vector<CountRow> counts;
  std::vector<RunningRow> running;
  std::vector<LossRow> losses;
  std::vector<HeapChangeRow> heap_changes;
  std::vector<HeapSpanRow> heap_spans;
  std::vector<TargetRow> targets;
  std::vector<OperationRow> operations;

  void append(Batch&& later);
  // The rows whose number grows with the samples.
  std::size_t size() const;
};

// The rows that the daemon may still refer to, since what they stand for is alive.
struct LivingRows {
  std::set<ThreadId> threads;
  std::set<ProcessId> processes;
  std::set<ImageId> images;
};

// The highest id in use in each table.
struct LastIds {
  RunId run{};
  EventId event{};
  ImageId image{};
  ProcessId process{};
  ThreadId thread{};
  FrameId frame{};
  StackId stack{};
  SliceId slice{};
  TargetId target{};
};

template <class Id>
Id next_id(Id& last) {
  return last = Id{raw(last) + 1};
}

}  // namespace opsample
