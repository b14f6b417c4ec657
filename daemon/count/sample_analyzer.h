#pragma once

#include <map>
#include <optional>

#include "daemon/count/analyzer.h"

namespace opsample {

// Charges each sample of a clock or a counter to its code and callers, and keeps the account of
// those that were lost.
class SampleAnalyzer : public Analyzer {
 public:
  // The samples of `foreign_event` are another analyzer's.
  SampleAnalyzer(Stages& stages, std::optional<EventIndex> foreign_event);

  std::optional<Question> prepare(Record& record) override;
  void observe(Record& record) override;

 private:
  using Stream = std::pair<EventIndex, Cpu>;
  // What the sample in hand is charged to.
  struct Charge {
    Thread* thread = nullptr;  // null outside the tree that is followed
    CodeLocation place{};
    const CallChain* chain = nullptr;
  };

  const Sample* own_sample(const Record& record) const;
  void observe(const Throttled& throttled, MonotonicTime time);

  Stages& stages_;
  std::optional<EventIndex> foreign_event_;
  Thread excluded_thread_;
  Mapping excluded_;
  Charge charge_;
  std::map<Stream, MonotonicTime> throttled_since_;
};

}  // namespace opsample
