#include "daemon/sources/live/event_rings.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <set>

#include "daemon/bpf/following.h"
#include "daemon/sources/live/proc_files.h"
#include "libsample/base/error.h"
#include "libsample/events/cpus.h"
#include "libsample/events/event_opener.h"
#include "libsample/events/event_parser.h"
#include "libsample/events/perf_abi.h"
#include "libsample/events/refusals.h"

namespace opsample {

EventRings::EventRings(SamplingPlan& plan) : plan_(plan), poller_(::epoll_create1(EPOLL_CLOEXEC)) {
  if (!poller_) throw errno_error("cannot watch the rings");
  open_all();
  map_rings();
  if (needs_relay()) {
    // The relay needs a lower wakeup_watermark, which can be set only by opening the events again.
    epoll_event interest{.events = EPOLLIN | EPOLLET, .data = {}};
    ::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, relay_.emplace().fd(), &interest);
    open_all();
    map_rings();
    warn_of_small_rings();
  }
  warn_of_shed_stacks();
  connect_rings();
  if (plan_.bpf) prepare_tracing();
}

void EventRings::prepare_tracing() {
  const BpfMaps& maps = plan_.bpf->maps();
  if (plan_.waits && plan_.waits->is_in_kernel) kernel_waits_.emplace(maps);
  if (plan_.syscalls) {
    const Nanoseconds between_stacks(plan_.options.stacks ? 1'000'000'000 / plan_.options.frequency
                                                          : 0);
    operations_.emplace(*plan_.bpf, this_machine(), plan_.event_of_calls(), between_stacks);
  }
  if (!kernel_waits_ && !operations_) return;
  maps.control->follows_everyone = plan_.is_system_wide() ? 1 : 0;
  if (plan_.command) follow(maps, *plan_.command);
  for (const Pid pid : plan_.pids) follow(maps, pid);
  for (const Tid tid : plan_.tids) follow(maps, tid);
}

// A thread that starts while the events are being opened may or may not inherit them, and there is
// no way to tell. So if the list of threads has changed meanwhile, all are closed and opened again.
void EventRings::open_all() {
  constexpr int kAttempts = 5;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::vector<Target> targets = list_targets();
    tracking_.clear();
    sampling_.clear();
    for (const Cpu cpu : plan_.tracked_cpus) open_on(cpu, targets);
    if (list_targets() == targets) break;
  }
  if (std::ranges::count(sampling_, Role::kSampling, &Stream::role) == 0)
    throw Error("the process to profile has exited");
}

void EventRings::reopen(Cpu cpu) {
  const auto has_stopped = [&](const Stream& stream) {
    return stream.cpu == cpu && (plan_.per_cpu || stream.messages);
  };
  std::erase_if(tracking_, has_stopped);
  std::erase_if(sampling_, has_stopped);
  try {
    // The kernel lowers its limit by itself when interrupts take long, and then refuses more.
    plan_.options.frequency =
        std::min(plan_.options.frequency, Restrictions::of_this_process().highest_rate);
    plan_.per_cpu ? open_on(cpu, list_targets()) : open_bpf_rings(cpu);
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
    if (const EventCode* code = plan_.events[index].code_for(cpu))
      open_sampling(index, *code, cpu, targets);
  }
  open_bpf_rings(cpu);
  if (plan_.waits && !plan_.waits->is_in_kernel) open_wait_streams(cpu, targets);
}

void EventRings::open_sampling(std::size_t index, const EventCode& code, Cpu cpu,
                               const std::vector<Target>& targets) {
  Event event = plan_.events[index];
  SamplingOptions bare = plan_.options;
  if (bare.stacks) bare.stacks->copied_bytes = 0;

  if (plan_.is_unwound_in_kernel(index)) {
    perf_event_attr attr = sampling_attributes(event, code, bare);
    // Only a sample that interrupts the kernel is dropped.
    const bool can_tell_drops = event.kernel && event.is_hardware();
    perf_abi::set_tag(attr, index | (event.is_clock() ? unsigned{bpf::kIsClock} : 0U) |
                                (can_tell_drops ? unsigned{bpf::kFiresAtEveryPeriod} : 0U));
    if (Stream* stream = add_stream(Role::kSampling, attr, index, cpu, targets)) {
      stream->sheds_stacks = true;
      for (const Fd& opened : stream->events) plan_.bpf->attach_to(opened);
    }
    return;
  }
  const std::uint64_t stride = copy_stride(index);
  if (stride == 1) {
    add_stream(Role::kSampling, sampling_attributes(event, code, plan_.options), index, cpu,
               targets);
    return;
  }
  // The rate is too high to copy every stack, and perf can't copy for only some of an event's
  // samples. So there are two timers, one with copies and one without, whose rates add up to the
  // one that was asked for.
  const std::uint64_t period =
      event.period != 0 ? event.period : 1'000'000'000 / plan_.options.frequency;
  for (const Role role : {Role::kSampling, Role::kBareSampling}) {
    const bool is_bare = role == Role::kBareSampling;
    event.period = period * stride / (is_bare ? stride - 1 : 1);
    const perf_event_attr attr = sampling_attributes(event, code, is_bare ? bare : plan_.options);
    if (Stream* stream = add_stream(role, attr, index, cpu, targets)) {
      stream->sheds_stacks = is_bare;
      stream->weight = period;
    }
  }
}

void EventRings::open_bpf_rings(Cpu cpu) {
  if (!plan_.bpf) return;
  const auto open = [&](Role role, bpf::Ring ring, std::optional<EventIndex> event_of_waits) {
    const EventIndex event = event_of_waits.value_or(EventIndex{});
    perf_event_attr attr = bpf_output_attributes(plan_.options);
    attr.wakeup_watermark = static_cast<std::uint32_t>(pile_size(role, allowed_size(role, event)));
    if (Stream* stream = add_stream(role, attr, raw(event), cpu, {{std::nullopt, true, false}})) {
      stream->messages.emplace(event_of_waits);
      plan_.bpf->set_ring(cpu, ring, stream->events.front());
    }
  };
  open(Role::kBpfStacks, bpf::kStackRing, std::nullopt);
  if (plan_.syscalls) {
    open(Role::kBpfSums, bpf::kSumRing, std::nullopt);
    open(Role::kBpfCalls, bpf::kCallRing, std::nullopt);
  }
  if (!plan_.waits || !plan_.waits->is_in_kernel) return;
  // Before the switches: records with the same time keep the order of their rings.
  open(Role::kBpfWaitStacks, bpf::kWaitStackRing, static_cast<EventIndex>(plan_.events.size()));
  open(Role::kBpfSwitches, bpf::kSwitchRing, static_cast<EventIndex>(plan_.events.size()));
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

EventRings::Stream* EventRings::add_stream(Role role, const perf_event_attr& attr,
                                           std::size_t event, Cpu cpu,
                                           const std::vector<Target>& targets) {
  const auto index = static_cast<EventIndex>(event);
  Stream stream{role, PerfDecoder(attr, index, cpu), index, cpu};
  if (role == Role::kWakings) stream.decoder.expect_wakings(plan_.waits->woken_offset);
  for (const Target& target : targets) {
    if (role != Role::kTracking && !target.is_sampled) continue;
    perf_event_attr own = attr;
    if (role != Role::kTracking && !target.with_children) own.inherit = 0;
    if (role != Role::kTracking && relay_)
      own.wakeup_watermark = static_cast<std::uint32_t>(allowed_size(role, index) / 8);
    const int leader = role == Role::kSampling ? leader_of(event, cpu, target.thread) : kNoGroup;
    if (Fd opened = running_kernel().open(own, target.thread, cpu, leader)) {
      stream.event_of_thread.emplace(target.thread, opened.get());
      stream.events.push_back(std::move(opened));
    } else if (const int refusal = errno;
               refusal != ESRCH &&
               (refusal == EMFILE || std::ranges::count(online_cpus(), cpu) > 0)) {
      const Event refused =
          event < plan_.events.size() ? plan_.events[event] : parse_event("context-switches");
      throw_refusal(refusal,
                    explain({refusal, &refused}, target.thread, Restrictions::of_this_process()));
    }
  }
  if (stream.events.empty()) return nullptr;
  return &(role == Role::kTracking ? tracking_ : sampling_).emplace_back(std::move(stream));
}

int EventRings::leader_of(std::size_t event, Cpu cpu, std::optional<Tid> thread) const {
  const unsigned group = plan_.events[event].group;
  if (group == 0) return kNoGroup;
  for (const Stream& stream : sampling_) {
    if (stream.cpu != cpu || stream.role != Role::kSampling ||
        plan_.events[raw(stream.event)].group != group)
      continue;
    const auto own = stream.event_of_thread.find(thread);
    if (own != stream.event_of_thread.end()) return own->second;
  }
  return kNoGroup;
}

void EventRings::connect_rings() {
  for (Stream& stream : tracking_) connect(stream);
  for (Stream& stream : sampling_) connect(stream);
  if (is_sampling_) set_sampling(true);
}

void EventRings::also_watch(int fd) const {
  epoll_event interest{.events = EPOLLIN, .data = {}};
  ::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, fd, &interest);
}

void EventRings::connect(Stream& stream) {
  if (stream.ring) return;
  stream.last_record = monotonic_now();
  if (relay_ && stream.role != Role::kTracking) hand_over(stream, *relay_);
  stream.ring.emplace(stream.relayed ? stream.relayed->memory() : stream.memory.bytes());
  const auto watch = [&](const Fd& event) {
    // Edge-triggered: the event of a thread that has exited stays ready for ever.
    epoll_event interest{.events = EPOLLIN | EPOLLET, .data = {}};
    return relay_ && stream.relayed
               ? relay_->watch(event)
               : ::epoll_ctl(poller_.get(), EPOLL_CTL_ADD, event.get(), &interest) == 0;
  };
  const int owner = stream.events.front().get();
  for (const Fd& event : stream.events) {
    if ((event.get() != owner && ::ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, owner) != 0) ||
        !watch(event)) {
      throw errno_error("cannot connect an event to its ring");
    }
    if (stream.role == Role::kTracking || stream.messages)
      ::ioctl(event.get(), PERF_EVENT_IOC_ENABLE, 0);
  }
}

void EventRings::start_with_exec() {
  if (kernel_waits_) kernel_waits_->set_on(true);
  if (operations_) operations_->set_on(true);
  for (const Stream& stream : sampling_) {
    if (stream.role == Role::kWakings)
      ::ioctl(stream.events.front().get(), PERF_EVENT_IOC_ENABLE, 0);
  }
}

void EventRings::set_sampling(bool on) {
  is_sampling_ = on;
  if (kernel_waits_) kernel_waits_->set_on(on);
  if (operations_) operations_->set_on(on);
  // A group's leader last: a member that is enabled after it may never be scheduled.
  for (auto next = sampling_.rbegin(); next != sampling_.rend(); ++next) {
    const Stream& stream = *next;
    if (stream.messages) continue;
    for (const Fd& event : stream.events) {
      if (::ioctl(event.get(), on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0) != 0) {
        throw errno_error("cannot switch sampling on CPU {}", raw(stream.cpu));
      }
    }
  }
}

}  // namespace opsample
