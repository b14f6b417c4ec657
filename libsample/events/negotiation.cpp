#include "libsample/events/negotiation.h"

#include <algorithm>
#include <set>

#include "libsample/base/error.h"
#include "libsample/events/perf_abi.h"

namespace opsample {
namespace {

// An event of a group, in the form in which it is being tried on one kind of core.
struct Member {
  const Event* event;
  EventCode code;
};

// A precise address is older than the registers and the stack that come with it, which cuts most
// stacks. So with stacks, precision is asked for only if the user wants it.
unsigned wanted_precision(const Event& event, const Trial& trial) {
  if (!event.is_hardware() || trial.use == EventUse::kCounting) return 0;
  return event.precision.value_or(trial.with_stacks ? 0 : kMostPrecise);
}

perf_event_attr trial_attributes(const Member& member, const Trial& trial) {
  // No PMU's answer depends on the rate, or on the newer parts of a sample.
  const SamplingOptions plainest{.frequency = 1, .features = {false, false, false}};
  perf_event_attr attr = trial.use == EventUse::kSampling
                             ? sampling_attributes(*member.event, member.code, plainest)
                             : counting_attributes(*member.event, member.code);
  // Arm's driver checks that a group fits its counters only if the group is due to be enabled.
  attr.enable_on_exec = member.event->is_hardware() ? 1 : 0;
  return attr;
}

bool names_its_pmu(const EventCode& code) {
  return (code.type == PERF_TYPE_HARDWARE || code.type == PERF_TYPE_HW_CACHE) &&
         code.config >> perf_abi::kPmuTypeShift != 0;
}

// Opens a member. If it is refused in a way that another form of the event may avoid, that form is
// tried too, and is kept if it opens.
Fd open_member(Member& member, const Trial& trial, Cpu cpu, int leader) {
  Fd opened = trial.opener->open(trial_attributes(member, trial), trial.thread, cpu, leader);
  if (opened || !member.event->is_hardware()) return opened;

  const int refusal = errno;
  Member other = member;
  if (refusal == ENOENT && names_its_pmu(member.code)) {
    // Before Linux 6.6 a generic event can't name an Arm PMU. The kernel then picks the one that
    // the CPU belongs to.
    other.code.config &= (std::uint64_t{1} << perf_abi::kPmuTypeShift) - 1;
    other.code.needs_cpu = true;
  } else if (refusal == EOPNOTSUPP && !member.code.excludes_guests && member.code.precision == 0) {
    // Apple's PMU can't count in virtual machines, and must be asked not to.
    other.code.excludes_guests = true;
  } else {
    return opened;
  }
  opened = open_member(other, trial, cpu, leader);
  if (opened) member = other;
  // A PMU that accepts no exclusions at all fails the second form for that alone.
  const bool says_more = is_permission_error(errno) || leader != kNoGroup;
  if (!opened && !says_more) errno = refusal;
  return opened;
}

std::optional<Refusal> open_group(std::vector<Member>& members, const Trial& trial, Cpu cpu) {
  std::vector<Fd> opened;
  for (Member& member : members) {
    Fd event = open_member(member, trial, cpu, opened.empty() ? kNoGroup : opened.front().get());
    if (!event) return Refusal{errno, member.event};
    opened.push_back(std::move(event));
  }
  return std::nullopt;
}

// Members must be equally precise. On AMD, a precise `cycles` even moves to another PMU, IBS, which
// no other event can join.
std::optional<Refusal> negotiate_on(Cpu cpu, std::span<Event> group, const Trial& trial) {
  std::vector<Member> members;
  unsigned precision = 0;
  for (const Event& event : group) {
    const EventCode* code = event.code_for(cpu);
    if (code == nullptr) continue;
    members.push_back({&event, *code});
    precision = std::max(precision, wanted_precision(event, trial));
  }
  for (;; --precision) {
    for (Member& member : members)
      member.code.precision = std::min(precision, wanted_precision(*member.event, trial));
    const auto refusal = open_group(members, trial, cpu);
    if (!refusal) break;
    if (precision == 0) return refusal;
  }
  auto accepted = members.begin();
  for (Event& event : group) {
    if (EventCode* code = event.code_for(cpu)) *code = accepted++->code;
  }
  return std::nullopt;
}

bool may_leave_out_kernel(const Event& event) {
  return event.kernel && event.user && !event.happens_in_kernel();
}

void note_lost_precision(const Event& event, const Trial& trial,
                         std::vector<std::string>& notices) {
  if (!event.precision || !event.is_hardware()) return;
  for (const Cpu cpu : one_cpu_of_each_kind({&event, 1}, trial.cpus)) {
    if (event.code_for(cpu)->precision > 0) continue;
    return notices.push_back(fmt::format(
        "{} is sampled without :p, since the PMU can't sample it precisely{}; its samples may "
        "land a few instructions late",
        event.name,
        event.group != 0 ? " in this group"
        : !event.kernel  ? " in user space alone, or at all"
                         : ""));
  }
}

}  // namespace

std::vector<std::span<Event>> groups_of(std::span<Event> events) {
  std::vector<std::span<Event>> groups;
  while (!events.empty()) {
    const unsigned group = events.front().group;
    std::size_t size = 1;
    while (group != 0 && size < events.size() && events[size].group == group) ++size;
    groups.push_back(events.first(size));
    events = events.subspan(size);
  }
  return groups;
}

std::vector<Cpu> one_cpu_of_each_kind(std::span<const Event> events, std::span<const Cpu> cpus) {
  using Kind = std::vector<const EventCode*>;
  std::set<Kind> seen{Kind(events.size(), nullptr)};
  std::vector<Cpu> chosen;
  for (const Cpu cpu : cpus) {
    Kind kind;
    for (const Event& event : events) kind.push_back(event.code_for(cpu));
    if (seen.insert(std::move(kind)).second) chosen.push_back(cpu);
  }
  return chosen;
}

std::optional<Refusal> negotiate(std::span<Event> group, const Trial& trial) {
  for (const Event& event : group) {
    if (one_cpu_of_each_kind({&event, 1}, trial.cpus).empty()) return Refusal{ENODEV, &event};
  }
  for (const Cpu cpu : one_cpu_of_each_kind(group, trial.cpus)) {
    if (const auto refusal = negotiate_on(cpu, group, trial)) return refusal;
  }
  return std::nullopt;
}

std::optional<Refusal> negotiate_what_is_permitted(std::span<Event> group, const Trial& trial) {
  const auto refusal = negotiate(group, trial);
  if (!refusal || !is_permission_error(refusal->code) || !trial.thread ||
      !may_leave_out_kernel(*refusal->event)) {
    return refusal;
  }
  for (Event& event : group) {
    if (may_leave_out_kernel(event)) event.kernel = false;
  }
  return negotiate(group, trial);
}

int probe(Event event, const Trial& trial) {
  const auto refusal = negotiate({&event, 1}, trial);
  return refusal ? refusal->code : 0;
}

std::vector<std::string> fit_sampled_events(std::vector<Event>& events, EventParser& parser,
                                            const Trial& trial, const Restrictions& restrictions) {
  std::vector<std::string> notices;
  const auto with_kernel = [&] { return std::ranges::count(events, true, &Event::kernel); };
  const auto wanted_with_kernel = events.empty() ? 1 : with_kernel();
  if (events.empty()) {
    events = parser.parse("cycles");
    if (const auto refusal = negotiate_what_is_permitted(events, trial)) {
      events = parser.parse("cpu-clock");
      notices.push_back(fmt::format("{}; sampling with the cpu-clock timer",
                                    refusal->code == EBUSY ? "the hardware counters are in use"
                                                           : "no hardware counters here"));
    }
  }
  for (const std::span<Event> group : groups_of(events)) {
    if (const auto refusal = negotiate_what_is_permitted(group, trial))
      throw_refusal(refusal->code, explain(*refusal, trial.thread, restrictions));
  }
  for (const Event& event : events) note_lost_precision(event, trial, notices);
  if (with_kernel() < wanted_with_kernel) {
    notices.emplace_back(
        "sampling user space only; for the kernel too, use sudo or "
        "`sudo sysctl kernel.perf_event_paranoid=1`");
  }
  return notices;
}

KernelFeatures probe_features(Cpu cpu) {
  const Event clock = parse_event("cpu-clock:u");
  const auto opens = [&](KernelFeatures features) {
    const SamplingOptions options{.frequency = 1, .features = features};
    const auto open = [&](const perf_event_attr& attr) {
      return running_kernel().open(attr, kThisThread, cpu, kNoGroup);
    };
    return open(sampling_attributes(clock, clock.codes.front(), options)) &&
           open(tracking_attributes(options));
  };
  if (opens({})) return {};
  return {opens({true, false, false}), opens({false, true, false}), opens({false, false, true})};
}

}  // namespace opsample
