#include "daemon/pipeline.h"

#include <algorithm>

#include "libsample/base/text.h"

namespace opsample {
namespace {

constexpr Nanoseconds kSliceWidth = std::chrono::seconds(1);
// A recording begins with narrow slices, so that a short one has a timeline too.
constexpr Nanoseconds kNarrowSliceWidth = std::chrono::milliseconds(100);
constexpr Nanoseconds kTimeInNarrowSlices = std::chrono::seconds(20);
// The kernel lifts a throttle at its next tick, but says so only when the task next runs.
constexpr Nanoseconds kLongestTick = std::chrono::milliseconds(10);

}  // namespace

Pipeline::Pipeline(TrackingRules rules, SampleCounter counter, Unwinder unwinder,
                   std::vector<std::string> image_filter, std::optional<WaitRules> wait_rules)
    : tracker_(std::move(rules)),
      unwinder_(std::move(unwinder)),
      counter_(std::move(counter)),
      image_filter_(std::move(image_filter)),
      excluded_thread_(make_stand_in(Pid{-1}, "excluded")),
      excluded_{.range = {},
                .image = make_bucket(ImageKind::kExcluded, "[excluded]",
                                     "outside the images given to --image")} {
  if (wait_rules) waits_.emplace(std::move(*wait_rules), tracker_, unwinder_, counter_);
}

void Pipeline::begin_run() {
  counter_.begin_run();
  if (waits_) waits_->begin_run();
}

void Pipeline::set_sampling(bool on) {
  sampling_ = on;
  if (waits_ && !on) waits_->forget_all();
}

bool Pipeline::advance(MonotonicTime horizon) {
  sorter_.release(horizon, [this](Record& record) {
    pass_time(record.time);
    std::visit([&](auto& body) { this->process(body, record.time); }, record.body);
  });
  pass_time(horizon);
  if (waits_) waits_->release_stacks(horizon);
  if (slice_start_ - last_commit_ < kSliceWidth) return false;
  last_commit_ = slice_start_;
  return true;
}

void Pipeline::pass_time(MonotonicTime time) {
  horizon_ = std::max(horizon_, time);
  // Edges lie at whole widths from the beginning, however often a dump has ended a slice early.
  const auto edge_before = [&](MonotonicTime moment, int edges_later) {
    const Nanoseconds age = moment - began_;
    const Nanoseconds width = age < kTimeInNarrowSlices ? kNarrowSliceWidth : kSliceWidth;
    return began_ + (age / width + edges_later) * width;
  };
  if (time <= slice_end_) return;
  const MonotonicTime first = edge_before(slice_start_, 1);
  const MonotonicTime last = edge_before(time - Nanoseconds(1), 0);
  if (first <= last) close_slice_at(first);
  // Nothing happened in between, but for threads that went on waiting.
  while (slice_start_ < last) close_slice_at(waits_ ? edge_before(slice_start_, 1) : last);
  slice_end_ = edge_before(slice_start_, 1);
}

void Pipeline::close_slice() { close_slice_at(horizon_); }

void Pipeline::close_slice_at(MonotonicTime end) {
  const auto on_wall = [&](MonotonicTime time) {
    return WallTime(time.time_since_epoch() + wall_offset_);
  };
  if (waits_) waits_->close_slice(end);
  counter_.close_slice(on_wall(slice_start_), on_wall(end), sampling_);
  tracker_.forget_exited(end);
  unwinder_.tidy(end);
  slice_start_ = end;
}

void Pipeline::process(Sample& sample, MonotonicTime time) {
  if (waits_ && sample.event == waits_->event()) {
    if (follows_waits_of(sample.tid)) waits_->add_stack(std::move(sample), time);
    return;
  }
  Thread* thread = tracker_.thread_of(sample, time);
  if (thread == nullptr) {
    if (tracker_.may_have_missed_forks() && raw(sample.pid) > 0)
      counter_.add(Lost{sample.event, sample.cpu, LossCause::kTracking, 1});
    return;
  }
  const Process& process = *thread->process;
  const Place place = tracker_.locate(process, sample.mode, sample.address);
  if (image_filter_.empty() || process.is_idle || passes_filter(*place.mapping->image) ||
      (process.application && passes_filter(*process.application))) {
    const bool has_stack = sample.stack && !process.is_idle;
    counter_.add(sample, *thread, place,
                 has_stack ? &unwinder_.unwind(sample, process, tracker_) : nullptr);
  } else {
    counter_.add(sample, excluded_thread_, {&excluded_}, nullptr);
  }
}

void Pipeline::process(Throttled& throttled, MonotonicTime time) {
  const std::pair key(throttled.event, throttled.cpu);
  if (throttled.is_start) {
    throttled_since_[key] = time;
  } else if (const auto since = throttled_since_.extract(key)) {
    counter_.add(Lost{.event = throttled.event,
                      .cpu = throttled.cpu,
                      .cause = LossCause::kThrottled,
                      .duration = std::min(time - since.mapped(), kLongestTick)});
  }
}

void Pipeline::process(Switched& switched, MonotonicTime time) {
  if (follows_waits_of(switched.tid)) waits_->apply(switched, time);
}

void Pipeline::process(Woken& woken, MonotonicTime time) {
  if (waits_) waits_->apply(woken, time);
}

void Pipeline::process(FoundInState& found, MonotonicTime time) {
  if (follows_waits_of(found.place->tid)) waits_->apply(found, time);
}

void Pipeline::process(Forked& forked, MonotonicTime time) {
  tracker_.apply(forked, time);
  if (follows_waits_of(forked.tid)) waits_->thread_forked(forked.tid, time);
}

void Pipeline::process(Renamed& renamed, MonotonicTime time) {
  // The new program may be outside the filter.
  if (waits_ && renamed.by_exec && !image_filter_.empty()) waits_->thread_exited(renamed.tid, time);
  tracker_.apply(renamed, time);
  // A command's events begin at its exec, in the middle of its time on a CPU.
  if (renamed.by_exec && follows_waits_of(renamed.tid)) waits_->thread_runs(renamed.tid, time);
}

void Pipeline::process(Exited& exited, MonotonicTime time) {
  if (waits_) waits_->thread_exited(exited.tid, time);
  tracker_.apply(exited, time);
}

bool Pipeline::follows_waits_of(Tid tid) {
  if (!waits_ || !sampling_) return false;
  if (image_filter_.empty()) return true;
  const Thread* thread = tracker_.find(tid);
  return thread != nullptr && thread->process->application &&
         passes_filter(*thread->process->application);
}

bool Pipeline::passes_filter(Image& image) const {
  if (!image.passes_filter) {
    image.passes_filter = std::ranges::any_of(image_filter_, [&](const std::string& pattern) {
      return path_matches(pattern, image.row.path);
    });
  }
  return *image.passes_filter;
}

}  // namespace opsample
