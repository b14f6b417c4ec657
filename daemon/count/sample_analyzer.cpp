#include "daemon/count/sample_analyzer.h"

#include <algorithm>

namespace opsample {
namespace {

// The kernel lifts a throttle at its next tick, but says so only when the task next runs.
constexpr Nanoseconds kLongestTick = std::chrono::milliseconds(10);

}  // namespace

SampleAnalyzer::SampleAnalyzer(Stages& stages, std::optional<EventIndex> foreign_event)
    : stages_(stages),
      foreign_event_(foreign_event),
      excluded_thread_(make_stand_in(Pid{-1}, "excluded")),
      excluded_{.range = {},
                .image = make_bucket(ImageKind::kExcluded, "[excluded]",
                                     "outside the images given to --image")} {}

const Sample* SampleAnalyzer::own_sample(const Record& record) const {
  const auto* sample = std::get_if<Sample>(&record.body);
  return sample != nullptr && sample->event != foreign_event_ ? sample : nullptr;
}

std::optional<Question> SampleAnalyzer::prepare(Record& record) {
  const Sample* sample = own_sample(record);
  if (sample == nullptr) return std::nullopt;
  auto& [tracker, filter, unwinder, counter] = stages_;
  charge_ = {tracker.thread_of(*sample, record.time)};
  if (charge_.thread == nullptr) {
    if (!tracker.may_have_missed_forks()) unwinder.ignore(*sample);
    return std::nullopt;
  }

  const Process& process = *charge_.thread->process;
  charge_.place = tracker.locate(process, sample->mode, sample->address);
  if (process.is_idle) return std::nullopt;
  if (!filter.passes_everything() && !filter.names(charge_.place.mapping->image) &&
      !filter.names(process.application)) {
    charge_ = {&excluded_thread_, {&excluded_}};
    return std::nullopt;
  }
  if (process.jitdump) {
    if (auto reading = unwinder.compiled_code().catch_up(process)) return reading;
    charge_.place = unwinder.compiled_code().locate(process, charge_.place);
  }
  if (!sample->stack) return std::nullopt;
  charge_.chain = &unwinder.unwind(*sample, process, tracker);
  return unwinder.awaited();
}

void SampleAnalyzer::observe(Record& record) {
  SampleCounter& counter = stages_.counter;
  if (const Sample* sample = own_sample(record)) {
    if (charge_.thread != nullptr) {
      counter.add(*sample, *charge_.thread, charge_.place, charge_.chain);
    } else if (stages_.tracker.may_have_missed_forks() && raw(sample->pid) > 0) {
      counter.add(Lost{sample->event, sample->cpu, LossCause::kTracking, 1});
    }
  } else if (const auto* lost = std::get_if<Lost>(&record.body)) {
    counter.add(*lost);
  } else if (const auto* counted = std::get_if<Counted>(&record.body)) {
    counter.add(*counted);
  } else if (const auto* code = std::get_if<PythonCodeSeen>(&record.body)) {
    stages_.unwinder.python().add(*code);
  } else if (const auto* throttled = std::get_if<Throttled>(&record.body)) {
    observe(*throttled, record.time);
  }
}

// The kernel throttles an event that exceeds perf_event_max_sample_rate between two timer ticks. A
// tickless idle CPU reaches that limit at any sampling rate. Only idle time goes unsampled then, so
// a throttle that begins in the idle task is not reported as a loss.
void SampleAnalyzer::observe(const Throttled& throttled, MonotonicTime time) {
  const Stream stream(throttled.event, throttled.cpu);
  if (throttled.is_start) {
    if (!throttled.is_in_idle_task) throttled_since_[stream] = time;
  } else if (const auto since = throttled_since_.extract(stream)) {
    stages_.counter.add(Lost{.event = throttled.event,
                             .cpu = throttled.cpu,
                             .cause = LossCause::kThrottled,
                             .duration = std::min(time - since.mapped(), kLongestTick)});
  }
}

}  // namespace opsample
