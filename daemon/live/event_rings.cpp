#include "daemon/live/event_rings.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>

#include "daemon/live/proc_files.h"
#include "libsample/base/error.h"
#include "libsample/base/units.h"
#include "libsample/events/open_event.h"

namespace opsample {
namespace {

constexpr std::size_t kTrackingRingSize = 512 << 10;
constexpr std::size_t kLongestTrackingRecord = PATH_MAX + 128;

std::size_t page_size() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

// Room for two seconds of samples; with copied stacks, for a fraction of one.
std::size_t sample_ring_size(const SamplingPlan& plan, const Event& event) {
  const std::uint64_t sample_size =
      plan.options.stacks ? 512 + plan.options.stacks->copied_bytes : 48;
  constexpr std::uint64_t kRateOfCountedEvents = 10'000;  // a guess: it is up to the program
  if (plan.ring_size != 0) return std::bit_ceil(plan.ring_size);
  std::uint64_t rate = plan.options.frequency;
  if (event.period != 0)
    rate = event.is_clock() ? 1'000'000'000 / event.period : kRateOfCountedEvents;
  const std::uint64_t most = plan.sampled_cpus.size() * plan.events.size() > 16 ? 4 << 20 : 8 << 20;
  return std::bit_ceil(std::clamp<std::uint64_t>(2 * rate * sample_size, 128 << 10, most));
}

}  // namespace

std::uint64_t EventRings::Stream::newly_lost(std::uint64_t total) {
  const std::uint64_t before = lost_reported;
  lost_reported = std::max(lost_reported, total);
  return lost_reported - before;
}

EventRings::EventRings(SamplingPlan& plan) : poller_(::epoll_create1(EPOLL_CLOEXEC)) {
  if (!poller_) throw errno_error("cannot watch the rings");
  // A thread that starts meanwhile may or may not inherit the events. Starting over is the one way
  // to sample it exactly once.
  constexpr int kAttempts = 5;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::vector<Target> targets = list_targets(plan);
    open_events(plan, targets);
    if (list_targets(plan) == targets) break;
  }
  map_rings(plan);
  for (Stream& stream : sampling_) connect(stream);
  for (Stream& stream : tracking_) {
    connect(stream);
    stream.last_record = monotonic_now();
    for (const Fd& event : stream.events) ::ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
  }
}

std::vector<EventRings::Target> EventRings::list_targets(const SamplingPlan& plan) {
  if (plan.per_cpu) return {{std::nullopt, true, false}};
  std::set<Pid> whole(plan.pids.begin(), plan.pids.end());
  if (plan.command) whole.insert(*plan.command);
  // Any thread of a process may map the code that a sampled one runs.
  std::set<Pid> tracked = whole;
  for (const Tid tid : plan.tids) tracked.insert(process_of(tid).value_or(Pid{}));
  std::vector<Target> targets;
  for (const Pid pid : tracked) {
    for (const Tid tid : threads_of(pid)) {
      const bool is_chosen = std::ranges::count(plan.tids, tid) > 0;
      targets.push_back({tid, whole.contains(pid) || is_chosen, whole.contains(pid)});
    }
  }
  return targets;
}

void EventRings::open_events(const SamplingPlan& plan, const std::vector<Target>& targets) {
  const auto open_stream = [&](const perf_event_attr& attr, std::size_t index, Cpu cpu,
                               bool samples) {
    const auto event = static_cast<EventIndex>(index);
    Stream stream{PerfDecoder(attr, event, cpu), event, cpu};
    for (const Target& target : targets) {
      if (samples && !target.is_sampled) continue;
      perf_event_attr own = attr;
      if (samples && !target.with_children) own.inherit = 0;
      if (Fd opened = open_event(own, target.thread, cpu)) {
        stream.events.push_back(std::move(opened));
      } else if (const int refusal = errno; refusal != ESRCH) {
        throw Error("{}", explain_refusal(refusal, plan.events[index], target.thread,
                                          Restrictions::of_this_process()));
      }
    }
    if (stream.events.empty()) throw Error("the process to profile has exited");
    return stream;
  };
  tracking_.clear();
  sampling_.clear();
  for (const Cpu cpu : plan.tracked_cpus) {
    tracking_.push_back(open_stream(tracking_attributes(plan.options), 0, cpu, false));
  }
  for (std::size_t index = 0; index < plan.events.size(); ++index) {
    const perf_event_attr attr = sampling_attributes(plan.events[index], plan.options);
    for (const Cpu cpu : plan.sampled_cpus)
      sampling_.push_back(open_stream(attr, index, cpu, true));
  }
}

void EventRings::map_rings(SamplingPlan& plan) {
  constexpr unsigned kMostHalvings = 18;
  unsigned halvings = 0;
  while (!try_to_map(plan, halvings)) {
    if ((errno != EPERM && errno != ENOMEM) || ++halvings > kMostHalvings) {
      throw Error(
          "cannot map the sample rings: {}; raise `ulimit -l` or kernel.perf_event_mlock_kb, or "
          "stop your other profilers",
          errno_text(errno));
    }
  }
  if (halvings == 0) return;
  plan.notices.push_back(fmt::format(
      "the limit on locked memory allows rings of only {} a CPU, so samples may be lost; raise "
      "`ulimit -l` or kernel.perf_event_mlock_kb",
      format_size(sampling_.front().memory.bytes().size() - page_size())));
}

bool EventRings::try_to_map(const SamplingPlan& plan, unsigned halvings) {
  for (Stream& stream : tracking_) stream.memory = {};
  for (Stream& stream : sampling_) stream.memory = {};
  const auto map = [&](Stream& stream, std::size_t wanted, std::size_t least) {
    const std::size_t size = std::max({wanted >> halvings, least, page_size()});
    stream.memory = MemoryMapping::shared(stream.events.front().get(), page_size() + size);
    return static_cast<bool>(stream.memory);
  };
  const auto map_tracking = [&](Stream& stream) {
    return map(stream, kTrackingRingSize, std::bit_ceil(2 * kLongestTrackingRecord));
  };
  const auto map_sampling = [&](Stream& stream) {
    return map(
        stream, sample_ring_size(plan, plan.events[raw(stream.event)]),
        plan.options.stacks ? std::bit_ceil(2U * plan.options.stacks->copied_bytes + 4096) : 0);
  };
  return std::ranges::all_of(tracking_, map_tracking) &&
         std::ranges::all_of(sampling_, map_sampling);
}

void EventRings::connect(Stream& stream) {
  stream.ring.emplace(stream.memory.bytes());
  const int owner = stream.events.front().get();
  for (const Fd& event : stream.events) {
    // Edge-triggered: the event of a thread that has exited stays ready for ever.
    epoll_event interest{.events = EPOLLIN | EPOLLET, .data = {}};
    if ((event.get() != owner && ::ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, owner) != 0) ||
        ::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, event.get(), &interest) != 0) {
      throw errno_error("cannot connect an event to its ring");
    }
  }
}

void EventRings::set_sampling(bool on) {
  for (const Stream& stream : sampling_) {
    for (const Fd& event : stream.events) {
      if (::ioctl(event.get(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0) {
        throw errno_error("cannot switch sampling on CPU {}", raw(stream.cpu));
      }
    }
  }
}

std::optional<MonotonicTime> EventRings::drain_tracking(const Consume& consume) {
  std::array<epoll_event, 256> ready{};
  ::epoll_wait(poller_.get(), ready.data(), ready.size(), 0);

  std::optional<MonotonicTime> lost_since;
  for (Stream& stream : tracking_) {
    // The kernel tells of a loss only with its next record, which may be long in coming; a ring
    // with no room tells at once.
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
    return stream.ring->used() >= stream.ring->capacity() / 4;
  });
}

void EventRings::release_samples() {
  for (Stream& stream : sampling_) stream.ring->release();
}

void EventRings::read_samples(const Consume& consume) {
  for (Stream& stream : sampling_) {
    // Once is a hiccup. Twice running, the daemon is not keeping up, and stacks go before samples
    // do.
    const bool is_nearly_full = stream.ring->used() > stream.ring->capacity() / 8 * 7;
    const bool is_overloaded =
        std::exchange(stream.was_nearly_full, is_nearly_full) && is_nearly_full;
    stream.ring->read([&](std::string_view bytes) {
      auto record = stream.decoder.decode(bytes);
      if (!record) return;
      if (const auto* sample = std::get_if<Sample>(&record->body);
          sample != nullptr && sample->stack) {
        sample->stack->is_skipped = is_overloaded;
      }
      if (auto* lost = std::get_if<Lost>(&record->body);
          lost != nullptr && lost->cause == LossCause::kRingFull) {
        stream.lost_in_records += lost->samples;
        lost->samples = stream.newly_lost(stream.lost_in_records);
        if (lost->samples == 0) return;
      }
      consume(std::move(*record));
    });
  }
}

void EventRings::read_counts(MonotonicTime time, const Consume& consume) {
  for (Stream& stream : sampling_) {
    Counted total{.event = stream.event};
    std::uint64_t lost = 0;
    for (const Fd& event : stream.events) {
      std::array<std::uint64_t, 4> values{};  // the last only with PERF_FORMAT_LOST
      if (::read(event.get(), values.data(), sizeof values) < 0) continue;
      total.count += values[0];
      total.enabled += Nanoseconds(values[1]);
      total.running += Nanoseconds(values[2]);
      lost += values[3];
    }
    const Counted before = std::exchange(stream.reported, total);
    consume({time, Counted{stream.event, total.count - before.count, total.enabled - before.enabled,
                           total.running - before.running}});
    if (const std::uint64_t samples = stream.newly_lost(lost)) {
      consume({time, Lost{stream.event, stream.cpu, LossCause::kRingFull, samples}});
    }
  }
}

}  // namespace opsample
