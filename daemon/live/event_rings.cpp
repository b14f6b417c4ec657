#include "daemon/live/event_rings.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>
#include <set>

#include "daemon/live/proc_files.h"
#include "libsample/base/error.h"
#include "libsample/base/units.h"
#include "libsample/events/event_parser.h"
#include "libsample/events/open_event.h"

namespace opsample {
namespace {

constexpr std::size_t kTrackingRingSize = 512 << 10;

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
  const std::uint64_t rings = plan.sampled_cpus.size() * plan.events.size();
  // Events that are all sampled, such as page faults, come in bursts.
  const std::uint64_t largest = event.period == 1 ? 64 << 20 : 8 << 20;
  const std::uint64_t most =
      std::clamp<std::uint64_t>(std::bit_floor((128 << 20) / rings), 4 << 20, largest);
  return std::bit_ceil(std::clamp<std::uint64_t>(2 * rate * sample_size, 128 << 10, most));
}

}  // namespace

EventRings::EventRings(SamplingPlan& plan) : plan_(plan), poller_(::epoll_create1(EPOLL_CLOEXEC)) {
  if (!poller_) throw errno_error("cannot watch the rings");
  // A thread that starts meanwhile may or may not inherit the events. Starting over is the one way
  // to sample it exactly once.
  constexpr int kAttempts = 5;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::vector<Target> targets = list_targets();
    tracking_.clear();
    sampling_.clear();
    for (const Cpu cpu : plan.tracked_cpus) open_on(cpu, targets);
    if (list_targets() == targets) break;
  }
  if (sampling_.empty()) throw Error("the process to profile has exited");
  map_rings();
  connect_rings();
}

void EventRings::reopen(Cpu cpu) {
  std::erase_if(tracking_, [&](const Stream& stream) { return stream.cpu == cpu; });
  std::erase_if(sampling_, [&](const Stream& stream) { return stream.cpu == cpu; });
  try {
    // The kernel lowers its limit by itself when interrupts take long, and then refuses more.
    plan_.options.frequency =
        std::min(plan_.options.frequency, Restrictions::of_this_process().highest_rate);
    open_on(cpu, list_targets());
    map_rings();
    connect_rings();
  } catch (const Error&) {
    std::erase_if(tracking_, [](const Stream& stream) { return !stream.ring; });
    std::erase_if(sampling_, [](const Stream& stream) { return !stream.ring; });
    throw;
  }
}

std::vector<EventRings::Target> EventRings::list_targets() const {
  const SamplingPlan& plan = plan_;
  if (plan.per_cpu) return {{std::nullopt, true, false}};
  std::set<Pid> whole(plan.pids.begin(), plan.pids.end());
  if (plan.command) whole.insert(*plan.command);
  // Any thread of a process may map the code that a sampled one runs.
  std::set<Pid> tracked = whole;
  const std::set<Tid> chosen(plan.tids.begin(), plan.tids.end());
  for (const Tid tid : chosen) tracked.insert(process_of(tid).value_or(Pid{}));
  std::vector<Target> targets;
  for (const Pid pid : tracked) {
    for (const Tid tid : threads_of(pid))
      targets.push_back({tid, whole.contains(pid) || chosen.contains(tid), whole.contains(pid)});
  }
  return targets;
}

void EventRings::open_on(Cpu cpu, const std::vector<Target>& targets) {
  add_stream(Role::kTracking, tracking_attributes(plan_.options), 0, cpu, targets);
  if (!plan_.samples_every_cpu && std::ranges::count(plan_.sampled_cpus, cpu) == 0) return;
  for (std::size_t index = 0; index < plan_.events.size(); ++index) {
    const Event& event = plan_.events[index];
    if (const EventCode* code = event.code_for(cpu))
      add_stream(Role::kSampling, sampling_attributes(event, *code, plan_.options), index, cpu,
                 targets);
  }
  if (plan_.waits) open_wait_streams(cpu, targets);
}

void EventRings::open_wait_streams(Cpu cpu, const std::vector<Target>& targets) {
  const WaitPlan& waits = *plan_.waits;
  const std::size_t index = plan_.events.size();
  // Before the switches: records with the same time keep the order of their rings.
  if (waits.stacks)
    add_stream(Role::kWaitStacks,
               sampling_attributes(*waits.stacks, waits.stacks->codes.front(), plan_.options),
               index, cpu, targets);
  add_stream(Role::kSwitches, switch_attributes(plan_.options), index, cpu, targets);
  // Anything may wake a thread, so these are of the whole CPU.
  if (waits.wakings)
    add_stream(Role::kWakings, tracing_attributes(*waits.wakings), index, cpu,
               {{std::nullopt, true, false}});
}

void EventRings::add_stream(Role role, const perf_event_attr& attr, std::size_t event, Cpu cpu,
                            const std::vector<Target>& targets) {
  const auto index = static_cast<EventIndex>(event);
  Stream stream{role, PerfDecoder(attr, index, cpu), index, cpu};
  if (role == Role::kWakings) stream.decoder.expect_wakings(plan_.waits->woken_offset);
  for (const Target& target : targets) {
    if (role != Role::kTracking && !target.is_sampled) continue;
    perf_event_attr own = attr;
    if (role != Role::kTracking && !target.with_children) own.inherit = 0;
    if (Fd opened =
            open_event(own, target.thread, cpu,
                       role == Role::kSampling ? leader_of(event, cpu, target.thread) : -1)) {
      stream.event_of_thread.emplace(target.thread, opened.get());
      stream.events.push_back(std::move(opened));
    } else if (const int refusal = errno;
               refusal != ESRCH &&
               (refusal == EMFILE || std::ranges::count(online_cpus(), cpu) > 0)) {
      const Event refused =
          event < plan_.events.size() ? plan_.events[event] : parse_event("context-switches");
      throw Error(
          "{}", explain_refusal(refusal, refused, target.thread, Restrictions::of_this_process()));
    }
  }
  if (!stream.events.empty())
    (role == Role::kTracking ? tracking_ : sampling_).push_back(std::move(stream));
}

std::size_t EventRings::ring_size_of(const Stream& stream) const {
  constexpr std::size_t kSwitchRingSize = 4 << 20;  // a third of a second of the fastest switching
  if (stream.role == Role::kSampling)
    return sample_ring_size(plan_, plan_.events[raw(stream.event)]);
  if (!plan_.waits->stacks)
    return kSwitchRingSize / 4;  // little memory may be locked without privilege
  return stream.role == Role::kWaitStacks ? sample_ring_size(plan_, *plan_.waits->stacks)
                                          : kSwitchRingSize;
}

int EventRings::leader_of(std::size_t event, Cpu cpu, std::optional<Tid> thread) const {
  const unsigned group = plan_.events[event].group;
  if (group == 0) return -1;
  for (const Stream& stream : sampling_) {
    if (stream.cpu != cpu || stream.role != Role::kSampling ||
        plan_.events[raw(stream.event)].group != group)
      continue;
    const auto own = stream.event_of_thread.find(thread);
    if (own != stream.event_of_thread.end()) return own->second;
  }
  return -1;
}

void EventRings::map_rings() {
  constexpr unsigned kMostHalvings = 18;
  unsigned halvings = 0;
  while (!try_to_map(halvings)) {
    if ((errno != EPERM && errno != ENOMEM) || ++halvings > kMostHalvings) {
      throw Error(
          "cannot map the sample rings: {}; raise `ulimit -l` or kernel.perf_event_mlock_kb, or "
          "stop your other profilers",
          errno_text(errno));
    }
  }
  if (halvings <= 1) return;  // the usual size has that much to spare
  plan_.notices.push_back(fmt::format(
      "the limit on locked memory allows rings of only {} a CPU, so samples may be lost; raise "
      "`ulimit -l` or kernel.perf_event_mlock_kb",
      format_size(sampling_.front().memory.bytes().size() - page_size())));
}

bool EventRings::try_to_map(unsigned halvings) {
  const SamplingPlan& plan = plan_;
  for (auto* streams : {&tracking_, &sampling_}) {
    for (Stream& stream : *streams) {
      if (!stream.ring) stream.memory = {};
    }
  }
  const auto map = [&](Stream& stream, std::size_t wanted, std::size_t least) {
    if (stream.ring) return true;
    const std::size_t size = std::max({wanted >> halvings, least, page_size()});
    stream.memory = MemoryMapping::shared(stream.events.front().get(), page_size() + size);
    return static_cast<bool>(stream.memory);
  };
  const auto map_tracking = [&](Stream& stream) {
    return map(stream, kTrackingRingSize, std::bit_ceil(2 * kLongestTrackingRecord));
  };
  const auto map_sampling = [&](Stream& stream) {
    return map(
        stream, ring_size_of(stream),
        plan.options.stacks ? std::bit_ceil(2U * plan.options.stacks->copied_bytes + 4096) : 0);
  };
  return std::ranges::all_of(tracking_, map_tracking) &&
         std::ranges::all_of(sampling_, map_sampling);
}

void EventRings::connect_rings() {
  for (Stream& stream : tracking_) connect(stream, true);
  for (Stream& stream : sampling_) connect(stream, false);
  if (is_sampling_) set_sampling(true);
}

void EventRings::also_watch(int fd) const {
  epoll_event interest{.events = EPOLLIN, .data = {}};
  ::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, fd, &interest);
}

void EventRings::connect(Stream& stream, bool enable) const {
  if (stream.ring) return;
  stream.last_record = monotonic_now();
  stream.ring.emplace(stream.memory.bytes());
  const int owner = stream.events.front().get();
  for (const Fd& event : stream.events) {
    // Edge-triggered: the event of a thread that has exited stays ready for ever.
    epoll_event interest{.events = EPOLLIN | EPOLLET, .data = {}};
    if ((event.get() != owner && ::ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, owner) != 0) ||
        ::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, event.get(), &interest) != 0) {
      throw errno_error("cannot connect an event to its ring");
    }
    if (enable) ::ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
  }
}

void EventRings::start_with_exec() {
  for (const Stream& stream : sampling_) {
    if (stream.role == Role::kWakings)
      ::ioctl(stream.events.front().get(), PERF_EVENT_IOC_ENABLE, 0);
  }
}

void EventRings::set_sampling(bool on) {
  is_sampling_ = on;
  // A group's leader last: a member that is enabled after it may never be scheduled.
  for (auto next = sampling_.rbegin(); next != sampling_.rend(); ++next) {
    const Stream& stream = *next;
    for (const Fd& event : stream.events) {
      if (::ioctl(event.get(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0) {
        throw errno_error("cannot switch sampling on CPU {}", raw(stream.cpu));
      }
    }
  }
}

}  // namespace opsample
