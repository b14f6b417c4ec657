#pragma once

#include <optional>

#include "daemon/count/sample_counter.h"
#include "daemon/track/image_filter.h"
#include "daemon/track/process_tracker.h"
#include "daemon/unwind/unwinder.h"

namespace opsample {

// The stages that all analyzers share.
struct Stages {
  ProcessTracker tracker;
  ImageFilter filter;
  Unwinder unwinder;
  SampleCounter counter;
};

// Turns one kind of record into counts: samples, waits, and whatever else is to be measured. Each
// analyzer is shown every record, in the order of time, and ignores those that are not its own.
class Analyzer {
 public:
  virtual ~Analyzer() = default;

  // Comes before the tracker has seen the record. It may return a file that the record needs; the
  // pipeline then pauses until that is settled, and calls this again. So it must count nothing.
  virtual std::optional<Question> prepare(Record& record) = 0;
  // Comes once for each record, after the tracker.
  virtual void observe(Record& record) = 0;

  // The stacks of the records so far point into the rings, which are about to be released.
  virtual void release_stacks(MonotonicTime /*now*/) {}
  virtual void close_slice(MonotonicTime /*end*/) {}
  // Whether it has something to count in a slice that had no records.
  virtual bool counts_quiet_time() const { return false; }
  virtual void set_sampling(bool /*on*/) {}
  // The store is about to be emptied.
  virtual void begin_run() {}
};

}  // namespace opsample
