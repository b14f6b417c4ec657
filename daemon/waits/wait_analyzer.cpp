#include "daemon/waits/wait_analyzer.h"

namespace opsample {

WaitAnalyzer::WaitAnalyzer(Stages& stages, WaitRules rules)
    : stages_(stages),
      event_(rules.event),
      waits_(std::move(rules), stages.tracker, stages.unwinder, stages.counter) {}

void WaitAnalyzer::set_sampling(bool on) {
  is_sampling_ = on;
  if (!on) waits_.forget_all();
}

std::optional<Question> WaitAnalyzer::prepare(Record& record) {
  if (const auto* sample = std::get_if<Sample>(&record.body))
    return sample->event == event_ ? load_tables_for(*sample) : std::nullopt;
  if (const auto* found = std::get_if<FoundInState>(&record.body))
    return load_tables_for(*found->place);
  if (const auto* renamed = std::get_if<Renamed>(&record.body);
      renamed != nullptr && renamed->by_exec) {
    waits_.thread_execs(renamed->tid, record.time);
    // The new program may be outside the filter.
    if (!stages_.filter.passes_everything()) waits_.thread_exited(renamed->tid, record.time);
  }
  return std::nullopt;
}

// A wait's stack is unwound later, when its length is known, and the pipeline can't pause for a
// file then. So the tables of all the process's mappings are loaded now.
std::optional<Question> WaitAnalyzer::load_tables_for(const Sample& sample) {
  if (!sample.stack || sample.stack->registers.empty()) return std::nullopt;
  const Thread* thread = stages_.tracker.find_living(sample.tid);
  if (thread == nullptr || !thread->process->has_new_mappings || !follows(sample.tid))
    return std::nullopt;
  stages_.unwinder.load_tables_of(*thread->process, sample.tid);
  thread->process->has_new_mappings = stages_.unwinder.awaited().has_value();
  return stages_.unwinder.awaited();
}

void WaitAnalyzer::observe(Record& record) {
  const MonotonicTime time = record.time;
  if (auto* sample = std::get_if<Sample>(&record.body)) {
    if (sample->event == event_ && follows(sample->tid)) waits_.add_stack(std::move(*sample), time);
  } else if (const auto* switched = std::get_if<Switched>(&record.body)) {
    if (follows(switched->tid)) waits_.apply(*switched, time);
  } else if (const auto* summed = std::get_if<WaitsSummed>(&record.body)) {
    waits_.apply(*summed, time);
  } else if (const auto* woken = std::get_if<Woken>(&record.body)) {
    waits_.apply(*woken, time);
  } else if (auto* found = std::get_if<FoundInState>(&record.body)) {
    if (follows(found->place->tid)) waits_.apply(*found, time);
  } else if (const auto* forked = std::get_if<Forked>(&record.body)) {
    if (follows(forked->tid)) waits_.thread_forked(forked->tid, time);
  } else if (const auto* renamed = std::get_if<Renamed>(&record.body)) {
    // A command's events begin at its exec, in the middle of its time on a CPU.
    if (renamed->by_exec && follows(renamed->tid)) waits_.thread_runs(renamed->tid, time);
  } else if (const auto* exited = std::get_if<Exited>(&record.body)) {
    waits_.thread_exited(exited->tid, time);
  }
}

bool WaitAnalyzer::follows(Tid tid) {
  if (!is_sampling_ || stages_.filter.passes_everything()) return is_sampling_;
  const Thread* thread = stages_.tracker.find(tid);
  return thread != nullptr && stages_.filter.names(thread->process->application);
}

}  // namespace opsample
