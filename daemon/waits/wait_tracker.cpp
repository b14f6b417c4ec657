#include "daemon/waits/wait_tracker.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;
using enum ThreadState;

constexpr Nanoseconds kLongWait = 1ms;  // each of these is unwound
// A thread can be woken on its way to sleep, just before the switch.
constexpr Nanoseconds kTimeToSwitch = 50us;

std::uint64_t weight_of(Nanoseconds span) {
  return static_cast<std::uint64_t>(std::max(span, 0ns).count());
}

}  // namespace

WaitTracker::WaitTracker(WaitRules rules, ProcessTracker& processes, Unwinder& unwinder,
                         SampleCounter& counter)
    : rules_(std::move(rules)),
      processes_(processes),
      unwinder_(unwinder),
      counter_(counter),
      not_sampled_{
          .range = {},
          .image = make_bucket(
              ImageKind::kUnknown, std::string(kStackNotSampled),
              "the time is measured, but no stack was taken: the wait began before the recording, "
              "was one of many short ones, or was recorded without privilege")} {}

void WaitTracker::add_stack(Sample&& sample, MonotonicTime time) {
  if (raw(sample.pid) <= 0 || raw(sample.tid) <= 0 || processes_.find_living(sample.tid) == nullptr)
    return;
  processes_.thread_of(sample, time);  // for its cgroup
  State& state = threads_[sample.tid];
  if (state.is_followed && state.cause != kRunning)
    end(state, sample.tid, time);  // the record of its switch back in was lost
  if (sample.stack) rules_.causes.drop_tracing_frames(sample);
  state.sample = std::move(sample);
}

void WaitTracker::apply(const Switched& switched, MonotonicTime time) {
  if (raw(switched.pid) <= 0 || processes_.find_living(switched.tid) == nullptr) return;
  State& state = threads_[switched.tid];
  const bool is_woken_already =
      state.cause == kRunning && state.woken && time - *state.woken < kTimeToSwitch;
  // run_delay is the scheduler's total of the thread's time on a run queue. What it has gained
  // since the switch out says how long ago the thread was woken.
  if (switched.run_delay && state.run_delay && !switched.is_out) {
    state.woken =
        time - std::clamp(*switched.run_delay - *state.run_delay, 0ns, time - state.began);
  }
  end(state, switched.tid, time);
  if (!switched.is_out) {
    state.sample.reset();
    return begin(state, kRunning, time);
  }
  const bool has_stack = state.sample && state.sample->stack;
  begin(state,
        switched.is_preempted ? kRunnable
        : has_stack           ? rules_.causes.cause_of(state.sample->stack->kernel)
                              : kUnknown,
        time);
  state.cpu = switched.cpu;
  state.may_be_woken = is_woken_already;
  state.run_delay = switched.run_delay;
  if (!switched.new_site) return;
  unwind(state, *processes_.find(switched.tid));
  state.summed.name_site(*switched.new_site, {state.cause, state.cpu, state.stack});
}

void WaitTracker::apply(const WaitsSummed& summed, MonotonicTime time) {
  const auto found = threads_.find(summed.tid);
  Thread* thread = processes_.find(summed.tid);
  if (found == threads_.end() || thread == nullptr) return;
  State& state = found->second;
  if (!state.is_followed || state.cause != kRunning) return;
  count_running(state, *thread, std::max(time, state.counted_until), false);
  state.summed.add(summed);
}

void WaitTracker::apply(const Woken& woken, MonotonicTime time) {
  const auto found = threads_.find(woken.tid);
  if (found == threads_.end()) return;
  State& state = found->second;
  if (state.cause == kRunning || !state.woken) state.woken = time;
}

void WaitTracker::apply(FoundInState& found, MonotonicTime time) {
  const Tid tid = found.place->tid;
  const Thread* thread = processes_.find_living(tid);
  if (thread == nullptr || threads_.contains(tid)) return;
  State& state = threads_[tid];
  begin(state, found.state, time);
  if (found.place->stack) state.sample = std::move(*found.place);
  unwind(state, *thread);
}

void WaitTracker::thread_forked(Tid tid, MonotonicTime time) {
  if (rules_.follows_new_threads && processes_.find_living(tid) != nullptr)
    begin(threads_[tid] = {}, kRunnable, time);
}

void WaitTracker::thread_runs(Tid tid, MonotonicTime time) {
  if (rules_.follows_new_threads && processes_.find_living(tid) != nullptr &&
      !threads_[tid].is_followed)
    begin(threads_[tid], kRunning, time);
}

void WaitTracker::thread_execs(Tid tid, MonotonicTime time) {
  const auto found = threads_.find(tid);
  Thread* thread = processes_.find(tid);
  if (found != threads_.end() && thread != nullptr && found->second.is_followed &&
      found->second.cause == kRunning) {
    count_running(found->second, *thread, time, true);
  }
}

void WaitTracker::thread_exited(Tid tid, MonotonicTime time) {
  if (const auto found = threads_.find(tid); found != threads_.end()) end(found->second, tid, time);
}

void WaitTracker::begin(State& state, ThreadState cause, MonotonicTime time) {
  state.is_followed = true;
  state.cause = cause;
  state.began = state.counted_until = time;
  state.woken.reset();
  state.run_delay.reset();
  state.is_counted = state.may_be_woken = false;
}

void WaitTracker::end(State& state, Tid tid, MonotonicTime time) {
  Thread* thread = processes_.find(tid);
  if (!std::exchange(state.is_followed, false) || thread == nullptr) return;
  if (state.cause == kRunning) return count_running(state, *thread, time, true);
  if (state.may_be_woken && !state.woken) state.woken = state.began;
  if (state.stack || state.is_counted || time - state.began >= kLongWait) {
    count(state, *thread, time);
  } else {
    count_short(state, *thread, time);
  }
  state.sample.reset();
  state.stack.reset();
}

WaitTracker::Parts WaitTracker::take_parts(State& state, MonotonicTime until) {
  const MonotonicTime from = std::exchange(state.counted_until, until);
  const MonotonicTime woken = std::max(from, state.woken.value_or(until));
  return {
      {{state.cause, {std::exchange(state.is_counted, true) ? 0U : 1U, weight_of(woken - from)}},
       {kRunnable, {0, weight_of(until - woken)}}}};
}

// During a burst the thread seems to run all the time. The waits that the kernel has added up are
// charged here, and only the rest of the time counts as running.
void WaitTracker::count_running(State& state, Thread& thread, MonotonicTime until, bool is_over) {
  const MonotonicTime from = std::exchange(state.counted_until, until);
  const auto charge = [&](const SummedWaits::Site& site, ThreadState part, Cost cost) {
    if (cost.is_zero()) return;
    counter_.add_wait(site.stack ? counter_.key_of(rules_.event, thread, site.cpu, site.stack->leaf,
                                                   &site.stack->chain)
                                 : key_without_stack(thread, site.cpu),
                      part, cost);
  };
  state.running +=
      until - from - state.summed.share_out(from, is_over ? MonotonicTime::max() : until, charge);
}

void WaitTracker::count(State& state, Thread& thread, MonotonicTime until) {
  if (state.cause == kRunning) return count_running(state, thread, until, false);
  unwind(state, thread);
  const CountKey key = state.stack ? counter_.key_of(rules_.event, thread, state.cpu,
                                                     state.stack->leaf, &state.stack->chain)
                                   : key_without_stack(thread, state.cpu);
  for (const auto& [part, cost] : take_parts(state, until)) counter_.add_wait(key, part, cost);
}

void WaitTracker::count_short(State& state, Thread& thread, MonotonicTime until) {
  const std::uint64_t stands_for = state.sample ? state.short_waits.choose(random_) : 0;
  CountKey key;
  if (stands_for > 0) {
    const Sample& sample = *state.sample;
    key = counter_.key_of(
        rules_.event, thread, state.cpu,
        processes_.locate(*thread.process, sample.mode, sample.address),
        sample.stack ? &unwinder_.unwind(sample, *thread.process, processes_) : nullptr);
  }
  for (const auto& [part, cost] : take_parts(state, until)) {
    if (cost.is_zero()) continue;
    state.short_waits.add({state.cause, part}, cost);
    if (stands_for > 0) state.short_waits.add_sampled({state.cause, part}, key, cost, stands_for);
  }
}

void WaitTracker::unwind(State& state, const Thread& thread) {
  const std::optional<Sample> sample = std::exchange(state.sample, std::nullopt);
  if (!sample || !sample->stack) return;
  const auto kept = std::make_shared<KeptStack>();
  kept->leaf = processes_.locate(*thread.process, sample->mode, sample->address);
  kept->chain = unwinder_.unwind(*sample, *thread.process, processes_);
  const Mapping* last = nullptr;
  const auto keep = [&](CodeLocation& place) {
    if (std::exchange(last, place.mapping) != place.mapping) kept->mappings.push_back(*last);
    place.mapping = &kept->mappings.back();
  };
  keep(kept->leaf);
  std::ranges::for_each(kept->chain.callers, keep);
  state.stack = kept;
}

CountKey WaitTracker::key_without_stack(Thread& thread, Cpu cpu) {
  return counter_.key_of(rules_.event, thread, cpu, {&not_sampled_}, nullptr);
}

void WaitTracker::release_stacks(MonotonicTime now) {
  for (auto& [tid, state] : threads_) {
    if (!state.sample || !state.sample->stack) continue;
    const Thread* thread = processes_.find(tid);
    if (thread != nullptr && state.is_followed && state.cause != kRunning &&
        now - state.began >= kLongWait) {
      unwind(state, *thread);
    } else {
      state.sample->stack->keep();
    }
  }
}

void WaitTracker::close_slice(MonotonicTime end) {
  for (auto next = threads_.begin(); next != threads_.end();) {
    State& state = next->second;
    Thread* thread = processes_.find(next->first);
    if (thread != nullptr) {
      if (state.is_followed) count(state, *thread, end);
      state.short_waits.share_out([&](ThreadState part, const CountKey* key, Cost cost) {
        counter_.add_wait(key != nullptr ? *key : key_without_stack(*thread, state.cpu), part,
                          cost);
      });
      // Summed waits are spread evenly, so a slice may be charged more waiting than it had. The
      // running time is then negative, and is carried over to the next slice.
      counter_.add_running_time(*thread,
                                std::exchange(state.running, std::min(state.running, 0ns)));
    }
    const auto done = next++;
    if (thread == nullptr || thread->exited) threads_.erase(done);
  }
}

}  // namespace opsample
