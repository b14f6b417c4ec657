#pragma once

#include <absl/container/flat_hash_map.h>

#include "daemon/count/sample_counter.h"
#include "daemon/sources/wait_causes.h"
#include "daemon/track/process_tracker.h"
#include "daemon/unwind/unwinder.h"
#include "daemon/waits/short_waits.h"
#include "daemon/waits/summed_waits.h"

namespace opsample {

struct WaitRules {
  EventIndex event;  // its samples are the stacks of threads that are about to leave a CPU
  WaitCauses causes;
  // Not where only chosen threads are attached to: a new one's switches would never be told.
  bool follows_new_threads = true;
};

// Follows each thread from switch to switch, and counts its time on a CPU and off it.
class WaitTracker {
 public:
  WaitTracker(WaitRules rules, ProcessTracker& processes, Unwinder& unwinder,
              SampleCounter& counter);

  void add_stack(Sample&& sample, MonotonicTime time);
  void apply(const Switched& switched, MonotonicTime time);
  void apply(const WaitsSummed& summed, MonotonicTime time);
  void apply(const Woken& woken, MonotonicTime time);
  void apply(FoundInState& found, MonotonicTime time);
  void thread_forked(Tid tid, MonotonicTime time);
  void thread_runs(Tid tid, MonotonicTime time);
  // Its waits so far are those of the program that it leaves.
  void thread_execs(Tid tid, MonotonicTime time);
  void thread_exited(Tid tid, MonotonicTime time);

  // Stacks point into the rings until this has been called.
  void release_stacks(MonotonicTime now);
  // Counts what is still going on up to `end`, so that each slice has its part of a long wait.
  void close_slice(MonotonicTime end);
  // The store is about to be emptied, so a wait that goes on must count once more.
  void begin_run() {
    for (auto& [tid, state] : threads_) state.is_counted = false;
  }
  // When no more switches will be told.
  void forget_all() { threads_.clear(); }

 private:
  struct State {
    bool is_followed = false;  // false before its first switch, and after its exit
    ThreadState cause = ThreadState::kRunning;
    Cpu cpu = kUnknownCpu;
    MonotonicTime began{};
    MonotonicTime counted_until{};
    std::optional<MonotonicTime> woken{};
    bool may_be_woken = false;  // before it had left the CPU, unless a later wake-up says otherwise
    bool is_counted = false;    // as a wait, in an earlier slice
    std::optional<Sample> sample{};
    std::shared_ptr<const KeptStack> stack{};
    std::optional<Nanoseconds> run_delay{};  // as it left the CPU

    Nanoseconds running{};  // in this slice
    ShortWaits short_waits{};
    SummedWaits summed{};  // while it seems to be running
  };

  using Parts = std::array<std::pair<ThreadState, Cost>, 2>;

  static void begin(State& state, ThreadState cause, MonotonicTime time);
  // Whatever the thread has done since it was last counted.
  static Parts take_parts(State& state, MonotonicTime until);
  void count(State& state, Thread& thread, MonotonicTime until);
  void count_running(State& state, Thread& thread, MonotonicTime until, bool is_over);
  void count_short(State& state, Thread& thread, MonotonicTime until);
  void end(State& state, Tid tid, MonotonicTime time);
  void unwind(State& state, const Thread& thread);
  CountKey key_without_stack(Thread& thread, Cpu cpu);

  WaitRules rules_;
  ProcessTracker& processes_;
  Unwinder& unwinder_;
  SampleCounter& counter_;
  Mapping not_sampled_;
  absl::flat_hash_map<Tid, State> threads_;
  std::minstd_rand random_;
};

}  // namespace opsample
