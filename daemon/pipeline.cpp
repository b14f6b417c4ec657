#include "daemon/pipeline.h"

#include <algorithm>

#include "daemon/count/sample_analyzer.h"
#include "daemon/heap/heap_analyzer.h"
#include "daemon/waits/wait_analyzer.h"

namespace opsample {

Pipeline::Pipeline(PipelineRules rules, SampleCounter counter, ImageFiles& files)
    : stages_{ProcessTracker(std::move(rules.tracking)), ImageFilter(std::move(rules.images)),
              Unwinder(rules.machine, rules.stack_depth, files, std::move(rules.kernel_functions)),
              std::move(counter)} {
  if (rules.bpf) stages_.unwinder.work_with(*rules.bpf);
  const auto event_of_waits = rules.waits ? std::optional(rules.waits->event) : std::nullopt;
  analyzers_.push_back(std::make_unique<SampleAnalyzer>(stages_, event_of_waits));
  if (rules.waits)
    analyzers_.push_back(std::make_unique<WaitAnalyzer>(stages_, std::move(*rules.waits)));
  if (rules.operations)
    analyzers_.push_back(std::make_unique<OperationAnalyzer>(stages_, *rules.operations));
  if (rules.first_heap_event) {
    auto heap = std::make_unique<HeapAnalyzer>(stages_, *rules.first_heap_event);
    heap_ = heap.get();
    analyzers_.push_back(std::move(heap));
  }
}

void Pipeline::advance(MonotonicTime horizon) {
  owner_.check();
  if (is_paused() && !can_resume()) return;
  awaited_.reset();
  if (sorter_.release(horizon, [this](Record& record) { return process(record); }))
    pass_time(horizon);
}

// The way of every record. False if it has to wait.
bool Pipeline::process(Record& record) {
  pass_time(record.time);
  compiled_code().set_time(now_);
  for (const auto& analyzer : analyzers_) {
    if (auto file = analyzer->prepare(record)) {
      awaited_ = std::move(file);
      return false;
    }
  }
  stages_.tracker.track(record);
  for (const auto& analyzer : analyzers_) analyzer->observe(record);
  return true;
}

void Pipeline::pass_time(MonotonicTime time) {
  now_ = std::max(now_, time);
  if (time <= slice_end_) return;
  // A wider slice has fewer rows for its samples.
  const Backlog backlog = counter().backlog();
  const bool is_behind = backlog == Backlog::kWiderSlices || backlog == Backlog::kNoStacks;
  const MonotonicTime first =
      grid_.edge_after(slice_start_ + (is_behind ? SliceGrid::kLongerInBacklog : Nanoseconds(0)));
  slice_end_ = first;
  if (time <= first) return;
  const MonotonicTime last = grid_.edge_at_or_before(time - Nanoseconds(1));
  close_slice_at(first);
  // No record lies between these two edges.
  const bool needs_each = std::ranges::any_of(analyzers_, &Analyzer::counts_quiet_time);
  while (slice_start_ < last) close_slice_at(needs_each ? grid_.edge_after(slice_start_) : last);
  slice_end_ = grid_.edge_after(slice_start_);
}

void Pipeline::close_slice_at(MonotonicTime end) {
  const auto on_wall = [&](MonotonicTime time) {
    return WallTime(time.time_since_epoch() + wall_offset_);
  };
  auto& [tracker, filter, unwinder, counter] = stages_;
  for (const auto& analyzer : analyzers_) analyzer->close_slice(end);
  for (const auto& process : tracker.take_described()) counter.update(*process);
  counter.close_slice(on_wall(slice_start_), on_wall(end), is_sampling_);
  tracker.forget_exited(end);
  filter.tidy();
  unwinder.tidy(end);
  slice_start_ = end;
}

std::size_t Pipeline::release_stacks() {
  for (const auto& analyzer : analyzers_) analyzer->release_stacks(now_);
  return sorter_.keep_stacks();
}

bool Pipeline::is_commit_due() {
  if (slice_start_ - last_commit_ < SliceGrid::kWidth) return false;
  last_commit_ = slice_start_;
  return true;
}

void Pipeline::set_sampling(bool on) {
  is_sampling_ = on;
  for (const auto& analyzer : analyzers_) analyzer->set_sampling(on);
}

void Pipeline::begin_run() {
  stages_.counter.begin_run();
  for (const auto& analyzer : analyzers_) analyzer->begin_run();
}

}  // namespace opsample
