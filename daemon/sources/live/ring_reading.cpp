// The part of EventRings that reads.

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "daemon/sources/live/event_rings.h"

namespace opsample {

std::uint64_t EventRings::Stream::newly_lost(std::uint64_t total) {
  const std::uint64_t before = lost_reported;
  lost_reported = std::max(lost_reported, total);
  return lost_reported - before;
}

std::optional<MonotonicTime> EventRings::drain_tracking(const Consume& consume) {
  std::array<epoll_event, 256> ready{};
  ::epoll_wait(poller_.get(), ready.data(), ready.size(), 0);

  std::optional<MonotonicTime> lost_since;
  for (Stream& stream : tracking_) {
    // The kernel writes PERF_RECORD_LOST only along with its next record, which may be long in
    // coming. So a loss is assumed as soon as the ring has had no room for the longest record.
    // `certain_until` is the time of the last record that still left that much room.
    MonotonicTime certain_until = stream.last_record;
    std::size_t room_left = stream.ring->capacity();
    stream.ring->read([&](std::string_view bytes) {
      auto record = stream.decoder.decode(bytes);
      room_left -= bytes.size();
      if (!record || std::holds_alternative<Lost>(record->body)) return;
      stream.last_record = record->time;
      if (room_left >= kLongestTrackingRecord) certain_until = record->time;
      consume(std::move(*record));
    });
    if (stream.ring->release() < kLongestTrackingRecord) {
      lost_since = std::min(lost_since.value_or(certain_until), certain_until);
    }
  }
  return lost_since;
}

bool EventRings::samples_are_piling_up() const {
  return std::ranges::any_of(sampling_, [](const Stream& stream) {
    // The kernel's wake-ups don't count from the last reading.
    const std::size_t pile = pile_size(stream.role, stream.ring->capacity());
    return stream.ring->used() >= (stream.messages ? pile / 2 : pile);
  });
}

void EventRings::release_samples() {
  for (Stream& stream : sampling_) {
    const std::size_t room = stream.ring->release();
    if (room < stream.ring->capacity()) stream.may_owe_loss = room < kLongestRecord;
  }
}

void EventRings::read_samples(const Consume& consume) {
  if (kernel_waits_) kernel_waits_->read_bursts(consume);
  if (operations_) operations_->read_sums(consume);
  for (Stream& stream : sampling_) read_stream(stream, consume);
}

void EventRings::read_stream(Stream& stream, const Consume& consume) {
  std::size_t nearly_full = stream.ring->capacity() / 8 * 7;
  if (stream.relayed) {
    stream.relayed->catch_up();
    nearly_full = std::min(nearly_full, stream.relayed->most_relayed());
  }
  // A ring that is nearly full at two readings in a row means that the daemon is not keeping up. It
  // then skips unwinding, so that it loses stacks and not samples.
  const bool is_nearly_full = stream.ring->used() > nearly_full;
  const bool is_overloaded =
      std::exchange(stream.was_nearly_full, is_nearly_full) && is_nearly_full;
  const bool is_of_samples = stream.role == Role::kSampling || stream.role == Role::kBpfStacks;
  const bool skips_stacks = stream.sheds_stacks || (is_overloaded && is_of_samples);

  const Consume pass_on = [&](Record&& record) {
    if (auto* sample = std::get_if<Sample>(&record.body)) {
      if (skips_stacks && !sample->stack && plan_.options.stacks)
        sample->stack = std::make_unique<CapturedStack>();
      if (sample->stack) sample->stack->is_skipped = skips_stacks;
      if (stream.weight != 0) sample->period = stream.weight;
    } else if (auto* lost = std::get_if<Lost>(&record.body);
               lost != nullptr && lost->cause == LossCause::kRingFull) {
      // Without a stack or a waking, the sample, the wait or the call is still counted. The
      // programs count for themselves what they could not add to a sum.
      if (stream.role == Role::kWaitStacks || stream.role == Role::kWakings ||
          (stream.messages && stream.role != Role::kBpfSwitches)) {
        return;
      }
      stream.lost_in_records += lost->samples;
      lost->samples = stream.newly_lost(stream.lost_in_records);
      if (lost->samples == 0) return;
    } else if (kernel_waits_) {
      kernel_waits_->date(record);
    }
    consume(std::move(record));
  };
  stream.ring->read([&](std::string_view bytes) {
    SampleExtras extras;
    auto record = stream.decoder.decode(bytes, &extras);
    auto* carrier = record && stream.messages ? std::get_if<Sample>(&record->body) : nullptr;
    if (carrier != nullptr && (stream.role == Role::kBpfCalls || stream.role == Role::kBpfSums)) {
      operations_->decode(*stream.messages, std::move(*carrier), extras.raw_data, consume);
    } else if (carrier != nullptr) {
      stream.messages->decode(std::move(*carrier), extras.raw_data, pass_on);
    } else if (record) {
      pass_on(std::move(*record));
    }
  });
}

Counted EventRings::read_count(const Stream& stream, std::uint64_t& lost) const {
  Counted total{.event = stream.event};
  for (const Fd& event : stream.events) {
    std::array<std::uint64_t, 4> values{};  // the last only with PERF_FORMAT_LOST
    if (::read(event.get(), values.data(), sizeof values) < 0) return stream.reported;
    total.count += values[0];
    total.enabled += Nanoseconds(values[1]);
    total.running += Nanoseconds(values[2]);
    lost += values[3];
  }
  // A per-task event is opened once for each CPU, and each one's time_enabled grows wherever the
  // task runs. With all CPUs covered, the sum is divided by their number. With only some,
  // multiplexing can't be told from running elsewhere, so none is assumed.
  const auto cpus = std::ranges::count_if(sampling_, [&](const Stream& other) {
    return other.event == stream.event && other.role == stream.role;
  });
  if (!plan_.per_cpu)
    total.enabled = cpus == std::ssize(tracking_) ? total.enabled / cpus : total.running;
  if (!plan_.events[raw(stream.event)].is_hardware()) total.enabled = total.running;
  return total;
}

void EventRings::read_counts(MonotonicTime time, const Consume& consume) {
  for (Stream& stream : sampling_) {
    if (stream.role != Role::kSampling && stream.role != Role::kBareSampling) continue;
    std::uint64_t lost = 0;
    const Counted total = read_count(stream, lost);
    const Counted before = std::exchange(stream.reported, total);
    if (stream.role == Role::kSampling) {
      consume({time, Counted{stream.event, total.count - before.count,
                             total.enabled - before.enabled, total.running - before.running}});
    }
    if (lost <= stream.skipped + stream.lost_reported) continue;
    const std::uint64_t samples = lost - stream.skipped - stream.lost_reported;
    // Some kernels also count the periods that a timer skips when its interrupts take too long.
    const bool may_have_been_full = stream.may_owe_loss || stream.relayed ||
                                    stream.ring->used() + kLongestRecord > stream.ring->capacity();
    (may_have_been_full ? stream.lost_reported : stream.skipped) += samples;
    consume(
        {time, Lost{stream.event, stream.cpu,
                    may_have_been_full ? LossCause::kRingFull : LossCause::kThrottled, samples}});
  }
}

}  // namespace opsample
