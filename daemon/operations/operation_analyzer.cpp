#include "daemon/operations/operation_analyzer.h"

#include <algorithm>

namespace opsample {

OperationAnalyzer::OperationAnalyzer(Stages& stages, OperationRules rules)
    : stages_(stages),
      rules_(rules),
      targets_(stages.counter, rules.known_targets),
      not_sampled_{.range = {},
                   .image = make_bucket(
                       ImageKind::kUnknown, std::string(kStackNotSampled),
                       "the time is measured, but no stack was taken: the calls "
                       "were short and few, an exec, unfinished, or recorded with --callgraph=0")} {
  for (const auto& [who, name] : {std::pair(bpf::kByWriteback, "[writeback]"),
                                  {bpf::kByKernel, "[kernel]"},
                                  {bpf::kByOtherProcess, "[other processes]"},
                                  {bpf::kByUnknown, "[unknown]"}})
    stand_ins_.emplace(Pid{who}, make_stand_in(Pid{who}, name));
}

Thread* OperationAnalyzer::caller_of(const Sample& who, MonotonicTime time) {
  if (rules_.command) return nullptr;
  Thread* thread = stages_.tracker.thread_of(who, time);
  const bool is_selected =
      thread != nullptr &&
      (stages_.filter.passes_everything() || stages_.filter.names(thread->process->application));
  return is_selected ? thread : nullptr;
}

// Every request is counted, so that a device's figures are whole.
Thread& OperationAnalyzer::requester_of(Operations& requests, MonotonicTime time) {
  if (const auto found = stand_ins_.find(requests.who.pid); found != stand_ins_.end())
    return found->second;
  if (stages_.tracker.find(requests.who.tid) == nullptr) return stand_ins_.at(Pid{bpf::kByUnknown});
  if (Thread* thread = caller_of(requests.who, time)) return *thread;
  requests.target = {};
  return stand_ins_.at(Pid{bpf::kByOtherProcess});
}

std::optional<Question> OperationAnalyzer::prepare(Record& record) {
  const auto* done = std::get_if<OperationsDone>(&record.body);
  if (done == nullptr) return std::nullopt;
  auto& [tracker, filter, unwinder, counter] = stages_;
  const Sample& who = (*done)->who;
  place_ = {&not_sampled_};
  chain_ = nullptr;
  thread_ = who.event == rules_.event_of_calls ? caller_of(who, record.time)
                                               : &requester_of(**done, record.time);
  if (thread_ == nullptr || !who.stack || counter.backlog() >= Backlog::kNoStacks)
    return std::nullopt;

  const Process& process = *thread_->process;
  place_ = tracker.locate(process, CpuMode::kUser, who.address);
  if (process.jitdump) {
    if (auto reading = unwinder.compiled_code().catch_up(process)) return reading;
    place_ = unwinder.compiled_code().locate(process, place_);
  }
  chain_ = &unwinder.unwind(who, process, tracker);
  return unwinder.awaited();
}

void OperationAnalyzer::observe(Record& record) {
  if (const auto* done = std::get_if<OperationsDone>(&record.body)) {
    if (thread_ != nullptr) count(**done);
  } else if (const auto* named = std::get_if<TargetNamed>(&record.body)) {
    targets_.add(*named);
  } else if (const auto* renamed = std::get_if<Renamed>(&record.body)) {
    if (renamed->by_exec && renamed->pid == rules_.command) rules_.command.reset();
  }
}

void OperationAnalyzer::count(Operations& done) {
  SampleCounter& counter = stages_.counter;
  const EventIndex event = done.who.event;
  if (counter.backlog() == Backlog::kNoRows)
    return counter.add(Lost{event, kUnknownCpu, LossCause::kStoreFailed, done.sums.calls});
  const CountKey key = counter.key_of(event, *thread_, kUnknownCpu, place_, chain_);
  done.key.event = key.event;
  done.key.thread = key.thread;
  done.key.target = targets_.id_of(done.target);
  counter.add(done.key, {done.sums, key.frame, key.stack});
  if (event != rules_.event_of_calls) return;

  const auto time = static_cast<std::uint64_t>(done.sums.total.count());
  const bool is_slow = done.sums.longest.count() >= bpf::kSlowCall;
  if (chain_ != nullptr || is_slow) counter.add(key, {chain_ != nullptr ? 1U : 0U, time});
  if (is_slow) return;
  QuickCalls& quick = quick_calls_[{key.thread, done.key.name}];
  if (chain_ != nullptr) {
    quick.shares.emplace_back(key, done.who.period);
  } else {
    quick.not_sampled = key;
    quick.time_without_stacks += time;
  }
}

void OperationAnalyzer::close_slice(MonotonicTime /*end*/) {
  for (const auto& [caller, quick] : std::exchange(quick_calls_, {})) {
    std::uint64_t time_left = quick.time_without_stacks;
    std::uint64_t shares_left = 0;
    for (const auto& [key, share] : quick.shares) shares_left += share;
    for (const auto& [key, share] : quick.shares) {
      if (share == 0) continue;
      const auto part = static_cast<std::uint64_t>(absl::uint128(time_left) * share / shares_left);
      stages_.counter.add(key, {0, part});
      time_left -= part;
      shares_left -= share;
    }
    if (time_left > 0) stages_.counter.add(quick.not_sampled, {0, time_left});
  }
}

void OperationAnalyzer::begin_run() { targets_.begin_run(); }

}  // namespace opsample
