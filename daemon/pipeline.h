#pragma once

#include <map>
#include <string>
#include <vector>

#include "daemon/count/sample_counter.h"
#include "daemon/track/process_tracker.h"
#include "daemon/track/record_sorter.h"
#include "daemon/unwind/unwinder.h"
#include "daemon/waits/wait_tracker.h"

namespace opsample {

// The way from a source's records to rows: order, track, unwind, count. It touches neither the
// kernel nor the store.
class Pipeline {
 public:
  // Samples outside the images that `image_filter` names are counted in one bucket.
  Pipeline(TrackingRules rules, SampleCounter counter, Unwinder unwinder,
           std::vector<std::string> image_filter, std::optional<WaitRules> wait_rules = {});
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  void add(Record record) { sorter_.add(std::move(record)); }
  std::size_t held_records() const { return sorter_.size(); }

  // Processes the records up to `horizon`. Returns whether another second's rows are complete.
  bool advance(MonotonicTime horizon);
  // Ends the open slice early, at the last horizon.
  void close_slice();

  // Takes effect at the last horizon; close the slice first.
  void set_sampling(bool on);
  // The wall clock's lead over the records' clock.
  void set_wall_offset(Nanoseconds offset) { wall_offset_ = offset; }
  void begin_at(MonotonicTime time) {
    began_ = last_commit_ = slice_start_ = slice_end_ = horizon_ = time;
  }

  // From here on, no row refers to an earlier one.
  void begin_run();

  SampleCounter& counter() { return counter_; }

 private:
  void pass_time(MonotonicTime time);
  void close_slice_at(MonotonicTime end);
  void process(Sample& sample, MonotonicTime time);
  void process(Throttled& throttled, MonotonicTime time);
  void process(Lost& lost, MonotonicTime /*time*/) { counter_.add(lost); }
  void process(Counted& counted, MonotonicTime /*time*/) { counter_.add(counted); }
  void process(Switched& switched, MonotonicTime time);
  void process(Woken& woken, MonotonicTime time);
  void process(FoundInState& found, MonotonicTime time);
  void process(Forked& forked, MonotonicTime time);
  void process(Renamed& renamed, MonotonicTime time);
  void process(Exited& exited, MonotonicTime time);
  template <class TrackingRecord>
  void process(TrackingRecord& record, MonotonicTime time) {
    tracker_.apply(record, time);
  }
  bool passes_filter(Image& image) const;
  bool follows_waits_of(Tid tid);

  RecordSorter sorter_;
  ProcessTracker tracker_;
  Unwinder unwinder_;
  SampleCounter counter_;
  std::optional<WaitTracker> waits_;
  std::vector<std::string> image_filter_;
  Thread excluded_thread_;
  Mapping excluded_;
  std::map<std::pair<EventIndex, Cpu>, MonotonicTime> throttled_since_;

  MonotonicTime began_{};
  MonotonicTime last_commit_{};
  MonotonicTime slice_start_{};
  MonotonicTime slice_end_{};
  MonotonicTime horizon_{};
  Nanoseconds wall_offset_{};
  bool sampling_ = false;
};

}  // namespace opsample
