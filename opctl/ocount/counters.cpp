#include "opctl/ocount/counters.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "libsample/base/error.h"
#include "libsample/events/perf_abi.h"
#include "libsample/events/refusals.h"

namespace opsample {

Counters::Counters(std::vector<Event>& events, const std::vector<CountedPlace>& places,
                   CountingOptions options)
    : options_(std::move(options)) {
  opened_.reserve(events.size());
  for (const std::span<Event> group : groups_of(events)) open_group(group, places);
  if (std::ranges::none_of(opened_, [](const Opened& opened) { return opened.problem.empty(); }))
    throw_refusal(opened_.front().refusal, opened_.front().problem);
  // A group's leader last: a member that is enabled after it may never be scheduled.
  for (auto opened = opened_.rbegin(); opened != opened_.rend(); ++opened) {
    for (const Counter& counter : opened->counters) {
      for (const Fd& part : counter.parts) {
        if (part && !options_.starts_at_exec) ::ioctl(part.get(), PERF_EVENT_IOC_ENABLE, 0);
      }
    }
  }
}

void Counters::open_group(std::span<Event> group, const std::vector<CountedPlace>& places) {
  const std::optional<Tid> thread = places.front().thread;
  const auto refuse = [&](Opened& opened, int code) {
    opened.counters.clear();
    opened.refusal = code;
    opened.problem =
        explain({code, opened.event}, thread, Restrictions::of_this_process(), EventUse::kCounting);
  };
  // On this thread, since the first of the others may have exited. Each event is tried by itself,
  // so that one that the machine lacks doesn't take its group with it.
  Trial trial{.use = EventUse::kCounting, .opener = options_.opener};
  if (thread) {
    trial.thread = kThisThread;
    trial.cpus = options_.cpus;
  } else {
    for (const CountedPlace& place : places) trial.cpus.push_back(place.cpu);
  }
  const std::size_t first = opened_.size();
  for (Event& event : group) {
    Opened& opened = opened_.emplace_back(Opened{&event});
    const auto refusal = negotiate_what_is_permitted({&event, 1}, trial);
    if (!refusal) continue;
    // Intel's topdown-* events open only behind their leader.
    std::array pair{group.front(), event};
    if (&event == &group.front() || negotiate_what_is_permitted(pair, trial)) {
      refuse(opened, refusal->code);
    } else {
      event = pair.back();
    }
  }

  const std::vector<Part> parts = parts_of_a_thread(group);
  const std::span<Opened> members = std::span(opened_).subspan(first);
  for (std::size_t i = 0; i < members.size(); ++i) {
    Opened& member = members[i];
    if (const int code = member.problem.empty() ? open(member, members.first(i), places, parts) : 0)
      refuse(member, code);
    // A clock counts the kernel's time whatever it is told.
    if (member.event->is_clock()) member.event->kernel = true;
  }
}

std::vector<Counters::Part> Counters::parts_of_a_thread(std::span<const Event> group) const {
  const std::vector<Cpu> kinds = one_cpu_of_each_kind(group, options_.cpus);
  // A software event belongs to no kind of core, and would be counted once for each.
  const bool needs_cpus = std::ranges::any_of(group, [&](const Event& event) {
    return std::ranges::any_of(event.codes, &EventCode::needs_cpu) ||
           (kinds.size() > 1 && !event.is_hardware());
  });
  std::vector<Part> parts;
  for (const Cpu cpu : needs_cpus ? options_.cpus : kinds)
    parts.push_back({needs_cpus ? cpu : kAnyCpu, cpu});
  return parts;
}

int Counters::open(Opened& opened, std::span<const Opened> earlier,
                   const std::vector<CountedPlace>& places,
                   const std::vector<Part>& thread_parts) const {
  const auto leader_of = [&](std::size_t place, std::size_t part) {
    for (const Opened& other : earlier) {
      if (other.problem.empty() && other.counters[place].parts[part])
        return other.counters[place].parts[part].get();
    }
    return kNoGroup;
  };
  int refusal = ENODEV;
  for (std::size_t i = 0; i < places.size(); ++i) {
    const CountedPlace& place = places[i];
    Counter& counter = opened.counters.emplace_back(Counter{place});
    for (const Part& part : place.thread ? thread_parts : std::vector{Part{place.cpu, place.cpu}}) {
      const int leader = leader_of(i, counter.parts.size());
      Fd& descriptor = counter.parts.emplace_back();
      const EventCode* code = opened.event->code_for(part.example);
      if (code == nullptr) continue;
      descriptor = open_part(*opened.event, *code, place.thread, part.opened_on, leader);
      if (!descriptor && errno != ESRCH) return errno;
      refusal = descriptor || refusal == 0 ? 0 : ESRCH;
    }
  }
  return refusal;
}

Fd Counters::open_part(const Event& event, const EventCode& code, std::optional<Tid> thread,
                       Cpu cpu, int leader) const {
  perf_event_attr attr = counting_attributes(event, code);
  attr.enable_on_exec = options_.starts_at_exec ? 1 : 0;
  if (options_.follows_threads) {
    perf_event_attr inherited = attr;
    inherited.inherit = 1;
    perf_abi::Flags flags = perf_abi::flags_of(inherited);
    flags.inherit_thread = options_.follows_children ? 0 : 1;
    perf_abi::set_flags(inherited, flags);
    Fd opened = options_.opener->open(inherited, thread, cpu, leader);
    // Before Linux 5.13 threads can't be followed without children: count the first alone.
    if (opened || errno != EINVAL || options_.follows_children) return opened;
  }
  return options_.opener->open(attr, thread, cpu, leader);
}

Counters::Reading Counters::take(Counter& counter) {
  Reading total;
  for (const Fd& part : counter.parts) {
    Reading reading;
    if (!part || ::read(part.get(), &reading, sizeof reading) != sizeof reading) continue;
    // Each part is enabled all the time, and runs only while the thread is there.
    total = {total.value + reading.value, std::max(total.enabled, reading.enabled),
             total.running + reading.running};
  }
  const Reading last = std::exchange(counter.last, total);
  return {total.value - last.value, total.enabled - last.enabled, total.running - last.running};
}

std::vector<Count> Counters::take() {
  std::vector<Count> counts;
  for (Opened& opened : opened_) {
    if (!opened.problem.empty())
      counts.push_back({opened.event, {}, opened.problem, is_absent_event(opened.refusal)});
    Reading sum;
    for (Counter& counter : opened.counters) {
      const Reading reading = take(counter);
      sum = {sum.value + reading.value, sum.enabled + reading.enabled,
             sum.running + reading.running};
      const bool is_open = std::ranges::any_of(counter.parts, &Fd::operator bool);
      if (options_.by_place ? !is_open : &counter != &opened.counters.back()) continue;
      Count& count = counts.emplace_back(Count{opened.event});
      if (options_.by_place)
        count.place = counter.place.thread ? raw(*counter.place.thread) : raw(counter.place.cpu);
      count.running = Nanoseconds(sum.running);
      if (sum.running < sum.enabled)
        count.running_share = static_cast<double>(sum.running) / static_cast<double>(sum.enabled);
      if (count.running_share == 0)
        count.problem = "it never got a counter; count fewer events at once, or for longer";
      if (count.running_share > 0)
        count.value = static_cast<double>(sum.value) / count.running_share;
      sum = {};
    }
  }
  return counts;
}

}  // namespace opsample
