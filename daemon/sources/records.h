#pragma once

// What a source tells the rest of the daemon, whether it reads the kernel or a file.

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "daemon/images/image.h"

namespace opsample {

enum class EventIndex : std::uint16_t {};  // among the events of this run
enum class CgroupId : std::uint64_t {};    // 0 if it is not known
enum class CpuMode : std::uint8_t { kUser, kKernel, kGuest };

enum class ProcessKey : std::uint64_t {};   // by which the BPF programs know a process
enum class PythonStamp : std::uint64_t {};  // by which they know a code object
enum class WaitSite : std::uint8_t {};      // one of the stacks that a thread's bursts wait at
enum class TargetKey : std::uint64_t {};    // by which they know a file, a socket or a pipe
enum class HeapId : std::uint64_t {};       // one program's heap, from when it attached

// What the BPF program made of a user stack.
struct KernelWalk {
  ProcessKey process{};
  std::optional<StackEnding> ending{};  // nothing if it gave up
  std::string_view frames{};            // addresses inside the calls, and 0 for a skipped caller
  RuntimeAddress missed{};              // where it gave up
  std::string_view python_frames{};     // the innermost first
  bool has_more_python_frames = false;
};

// What the kernel gave of a sample's stack. The views point into the record until keep().
struct CapturedStack {
  std::vector<RuntimeAddress> kernel;  // from the sampled address outwards
  std::vector<RuntimeAddress> user;    // by frame pointers
  bool chain_is_full = false;
  bool asked_for_user = false;
  bool has_skid = false;  // all this is from later than the sampled address; see unwind/skid.h
  std::optional<KernelWalk> walk;

  bool is_32_bit = false;
  std::uint64_t register_mask = 0;
  std::string_view registers;
  std::string_view memory;        // upwards from the stack pointer; it may hold secrets
  std::string_view other_memory;  // of another stack that the callers may be on
  RuntimeAddress other_start{};
  bool copy_is_full = false;
  bool has_holes = false;   // pages that were not in memory read as zeros
  bool is_skipped = false;  // there is no time to unwind it

  std::size_t bytes() const {
    return registers.size() + memory.size() + other_memory.size() +
           (walk ? walk->frames.size() + walk->python_frames.size() : 0);
  }
  void keep() {
    if (kept_ || bytes() == 0) return;
    const auto copy = std::make_shared<std::string>();
    copy->reserve(bytes());
    for (std::string_view* part :
         {&registers, &memory, &other_memory, walk ? &walk->frames : nullptr,
          walk ? &walk->python_frames : nullptr}) {
      if (part != nullptr) {
        const std::size_t start = copy->size();
        *part = std::string_view(copy->append(*part)).substr(start);
      }
    }
    kept_ = copy;
  }

 private:
  std::shared_ptr<const std::string> kept_;
};

struct Sample {
  Pid pid{};
  Tid tid{};
  Cpu cpu = kUnknownCpu;
  EventIndex event{};
  CpuMode mode = CpuMode::kUser;
  RuntimeAddress address{};
  std::uint64_t period = 1;
  CgroupId cgroup{};
  std::unique_ptr<CapturedStack> stack{};
};

// The source fills in the mapping's image. In the kernel, a mapping without one is an unloading.
struct Mapped {
  Pid pid{};
  Tid tid{};
  bool in_kernel = false;
  Mapping mapping;
  std::unique_ptr<MappedFile> file{};
};

struct Renamed {
  Pid pid{};
  Tid tid{};
  std::string name;
  bool by_exec = false;
};

struct Forked {
  Pid pid{};
  Tid tid{};
  Pid parent{};
  Tid parent_thread{};
  bool inherits_mappings = true;
};

struct Exited {
  Pid pid{};
  Tid tid{};
};

// A process that was found running. It replaces what is known of that process's mappings.
struct Found {
  struct Thread {
    Tid tid{};
    std::string name;
  };
  struct Details {
    Pid parent{};
    std::string cgroup{};
    ImagePtr application{};
    std::vector<Thread> threads{};
    std::vector<Mapping> mappings{};
  };
  Pid pid{};
  std::unique_ptr<Details> details;
};

// Files that were late to be identified have been: each stand-in, and the image that it stood for.
struct ImagesAnswered {
  std::vector<std::pair<ImagePtr, ImagePtr>> replacements;
};

// A process's arguments, joined by spaces. They are those of the program that it ran at `since`
// only if it has not exec'd or exited between then and the record's time.
struct CommandRead {
  Pid pid{};
  MonotonicTime since{};
  std::string command;
};

// Records of mappings were lost from here on: none can be trusted until its process is Found.
struct MappingsLost {};
// Every live process is about to be Found; the others have exited.
struct ScanBegan {};

struct CgroupNamed {
  CgroupId id{};
  std::string path;
};

// For kernels whose samples don't say which cgroup they are from.
struct CgroupJoined {
  Pid pid{};
  std::string path;
};

struct Lost {
  EventIndex event{};
  Cpu cpu = kUnknownCpu;
  LossCause cause = LossCause::kRingFull;
  std::uint64_t samples = 0;
  Nanoseconds duration{};
};

struct Throttled {
  EventIndex event{};
  Cpu cpu = kUnknownCpu;
  bool is_start = true;
  bool is_in_idle_task = false;
};

// What the kernel has counted of an event since the last such record.
struct Counted {
  EventIndex event{};
  std::uint64_t count = 0;
  Nanoseconds enabled{};
  Nanoseconds running{};
};

// A thread has left a CPU, or been given one.
struct Switched {
  Pid pid{};
  Tid tid{};
  Cpu cpu = kUnknownCpu;
  bool is_out = false;
  bool is_preempted = false;  // it could have gone on
  // Only BPF tells these.
  std::optional<Nanoseconds>
      run_delay{};                     // all its time on a run queue, as the scheduler counts it
  std::optional<WaitSite> new_site{};  // what this wait's stack is called in later bursts
};

// The waits that the kernel has added up for a thread that is otherwise running, from the start of
// a burst. It comes before the time that it tells of.
struct WaitsSummed {
  struct Sum {
    std::uint64_t waits = 0;
    Nanoseconds time{};
    Nanoseconds runnable{};  // a part of that time
  };
  Tid tid{};
  MonotonicTime began{};
  MonotonicTime until{};
  std::vector<Sum> sites{};
};

// From here on a blocked thread waits only for a CPU.
struct Woken {
  Tid tid{};
};

// What a thread was doing when the recording of switches began.
struct FoundInState {
  ThreadState state{};
  std::unique_ptr<Sample> place;  // it has a stack if one could be read
};

// A Python code object that is about to be in a stack, as its process holds it.
struct PythonCodeSeen {
  struct Text {
    std::string characters;
    std::size_t width = 1;  // of each, in bytes
  };
  struct Contents {
    int minor_version = 0;
    std::uint32_t first_line = 0;
    Text name{};
    Text file{};
    std::string line_table{};
    bool has_whole_table = true;
  };
  PythonStamp stamp{};
  std::unique_ptr<Contents> contents;
};

// A process has begun to report its allocations. The kernel, and not the process, gave its pid.
struct HeapBegan {
  HeapId heap{};
  Pid pid{};
  WallTime time{};
};

struct HeapAllocated {
  HeapId heap{};
  RuntimeAddress block{};
  std::uint64_t bytes = 0;
  std::uint64_t distance = 0;     // the mean number of bytes between samples, when it was taken
  std::unique_ptr<Sample> place;  // inside the heap library, with a stack that it owns
};

struct HeapFreed {
  HeapId heap{};
  RuntimeAddress block{};
};

struct HeapLost {
  HeapId heap{};
  std::uint64_t allocations = 0;
  bool has_lost_frees = false;
};

struct HeapEnded {
  HeapId heap{};
  WallTime time{};
};

struct TargetNamed {
  TargetKey key{};
  std::string name;
};

// System calls or disk requests that are alike, and have ended. A lone call may have its stack. Its
// period then says how much of other calls' time that stands for.
struct Operations {
  Sample who;
  OperationKey key;  // without the ids
  TargetKey target{};
  OperationSums sums;
};
using OperationsDone = std::unique_ptr<Operations>;

struct Record {
  MonotonicTime time;
  std::variant<Sample, Mapped, Renamed, Forked, Exited, Found, ImagesAnswered, CommandRead,
               MappingsLost, ScanBegan, CgroupNamed, CgroupJoined, Lost, Throttled, Counted,
               Switched, WaitsSummed, Woken, FoundInState, PythonCodeSeen, HeapBegan, HeapAllocated,
               HeapFreed, HeapLost, HeapEnded, TargetNamed, OperationsDone>
      body;

  // Its thread and its stack, if it is of a kind that has them.
  Sample* sample() {
    if (auto* own = std::get_if<Sample>(&body)) return own;
    if (const auto* allocated = std::get_if<HeapAllocated>(&body)) return allocated->place.get();
    const auto* done = std::get_if<OperationsDone>(&body);
    return done != nullptr ? &(*done)->who : nullptr;
  }
};

}  // namespace opsample
