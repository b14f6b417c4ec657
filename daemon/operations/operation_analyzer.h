#pragma once

#include <map>

#include "daemon/bpf/programs.h"
#include "daemon/count/analyzer.h"
#include "daemon/operations/target_table.h"

namespace opsample {

struct OperationRules {
  EventIndex event_of_calls{};   // any other is that of disk requests
  std::optional<Pid> command{};  // its calls count from its exec
  std::span<bpf::KnownTarget> known_targets{};
};

// Makes the rows of system calls and disk requests. The calls' time also goes to their stacks: a
// call that came with one has its own time, and those of one thread and name share that of the
// others. So the stacks add up to the exact total.
class OperationAnalyzer : public Analyzer {
 public:
  OperationAnalyzer(Stages& stages, OperationRules rules);

  std::optional<Question> prepare(Record& record) override;
  void observe(Record& record) override;
  void close_slice(MonotonicTime end) override;
  void begin_run() override;

 private:
  struct QuickCalls {
    CountKey not_sampled{};
    std::uint64_t time_without_stacks = 0;
    std::vector<std::pair<CountKey, std::uint64_t>> shares{};
  };

  Thread* caller_of(const Sample& who, MonotonicTime time);
  Thread& requester_of(Operations& requests, MonotonicTime time);
  void count(Operations& done);

  Stages& stages_;
  OperationRules rules_;
  TargetTable targets_;
  Mapping not_sampled_;
  std::map<Pid, Thread> stand_ins_;
  std::map<std::pair<ThreadId, std::string>, QuickCalls> quick_calls_;

  // The record in hand. Its thread is null if it is not to be counted.
  Thread* thread_ = nullptr;
  CodeLocation place_;
  const CallChain* chain_ = nullptr;
};

}  // namespace opsample
