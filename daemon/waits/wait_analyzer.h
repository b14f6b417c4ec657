#pragma once

#include "daemon/count/analyzer.h"
#include "daemon/waits/wait_tracker.h"

namespace opsample {

// Passes to the WaitTracker what the records say of the threads whose waits are to be counted.
class WaitAnalyzer : public Analyzer {
 public:
  WaitAnalyzer(Stages& stages, WaitRules rules);

  std::optional<Question> prepare(Record& record) override;
  void observe(Record& record) override;

  void release_stacks(MonotonicTime now) override { waits_.release_stacks(now); }
  void close_slice(MonotonicTime end) override { waits_.close_slice(end); }
  bool counts_quiet_time() const override { return true; }
  void set_sampling(bool on) override;
  void begin_run() override { waits_.begin_run(); }

 private:
  bool follows(Tid tid);
  std::optional<Question> load_tables_for(const Sample& sample);

  Stages& stages_;
  EventIndex event_;
  WaitTracker waits_;
  bool is_sampling_ = false;
};

}  // namespace opsample
