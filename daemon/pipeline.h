#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/count/analyzer.h"
#include "daemon/count/slice_grid.h"
#include "daemon/operations/operation_analyzer.h"
#include "daemon/track/record_sorter.h"
#include "daemon/waits/wait_tracker.h"
#include "libsample/base/owner_thread.h"

namespace opsample {

struct PipelineRules {
  TrackingRules tracking{};
  std::string machine{};  // the recorded kernel's, as `uname -m` gives it
  std::size_t stack_depth = 0;
  std::vector<Range<RuntimeAddress>> kernel_functions{};  // for precise events
  std::vector<std::string> images{};  // samples outside these are counted in one bucket
  std::optional<WaitRules> waits{};
  std::optional<BpfMaps> bpf{};  // if stacks are unwound in the kernel
  std::optional<EventIndex> first_heap_event{};
  std::optional<OperationRules> operations{};
};

class HeapAnalyzer;

// The way from a source's records to rows: sort, track, unwind, count. It touches neither the
// kernel, nor a file, nor the store.
class Pipeline : public RecordSink {
 public:
  Pipeline(PipelineRules rules, SampleCounter counter, ImageFiles& files);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;

  void add(Record record) override { sorter_.add(std::move(record)); }
  std::size_t held_records() const { return sorter_.size(); }

  // Processes the records up to `horizon`, but pauses at one that needs a file which an opener is
  // still reading.
  void advance(MonotonicTime horizon);
  bool is_paused() const { return awaited_.has_value(); }
  bool can_resume() const { return awaited_ && awaited_->is_settled(); }
  bool has_passed(MonotonicTime time) const { return now_ > time || (now_ == time && !awaited_); }
  // Copies out of the rings the stacks that are still needed. Returns the bytes that it holds.
  std::size_t release_stacks();

  // Whether another second's rows have become complete since it last said so.
  bool is_commit_due();
  // Ends the open slice early, at the time that has been reached.
  void close_slice() { close_slice_at(now_); }
  // Close the slice first.
  void set_sampling(bool on);
  // The wall clock's lead over the records' clock.
  void set_wall_offset(Nanoseconds offset) { wall_offset_ = offset; }
  void begin_at(MonotonicTime time) {
    grid_.began = last_commit_ = slice_start_ = slice_end_ = now_ = time;
  }
  // From here on, no row refers to an earlier one.
  void begin_run();

  SampleCounter& counter() { return stages_.counter; }
  // Null unless allocations are recorded.
  const HeapAnalyzer* heap() const { return heap_; }
  CompiledCode& compiled_code() { return stages_.unwinder.compiled_code(); }

 private:
  bool process(Record& record);
  void pass_time(MonotonicTime time);
  void close_slice_at(MonotonicTime end);

  OwnerThread owner_;
  RecordSorter sorter_;
  Stages stages_;
  std::vector<std::unique_ptr<Analyzer>> analyzers_;
  const HeapAnalyzer* heap_ = nullptr;
  std::optional<Question> awaited_;

  SliceGrid grid_;
  MonotonicTime last_commit_{};
  MonotonicTime slice_start_{};
  MonotonicTime slice_end_{};
  MonotonicTime now_{};
  Nanoseconds wall_offset_{};
  bool is_sampling_ = false;
};

}  // namespace opsample
