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
  // False if events are opened only on chosen threads, since a new one's switches are not recorded.
  bool follows_new_threads = true;
};

// Follows each thread from switch to switch, and counts its time on a CPU and off it. A thread's
// stack arrives just before the record of its switch out, and is held until the wait's length is
// known. A long wait is charged to its own stack. Short ones go to ShortWaits, which unwinds only
// some. Waits that the BPF programs have added up go to SummedWaits.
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
  // Charges the waits so far to the old program, before the tracker replaces it.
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
  // For when context switches are no longer recorded.
  void forget_all() { threads_.clear(); }

 private:
  struct State {
    bool is_followed = false;  // false before its first switch, and after its exit
    ThreadState cause = ThreadState::kRunning;
    Cpu cpu = kUnknownCpu;
    MonotonicTime began{};
    MonotonicTime counted_until{};
    std::optional<MonotonicTime> woken{};
    bool may_be_woken = false;  // a wake-up came just before it left the CPU
    bool is_counted = false;    // an earlier slice has already counted this wait
    std::optional<Sample> sample{};
    std::shared_ptr<const KeptStack> stack{};
    std::optional<Nanoseconds> run_delay{};  // as it left the CPU

    Nanoseconds running{};  // in this slice
    ShortWaits short_waits{};
    SummedWaits summed{};  // in a burst no switches are sent, so `cause` stays kRunning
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
