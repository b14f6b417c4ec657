// The part of EventRings that sizes the rings and maps them.

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

#include "daemon/sources/live/event_rings.h"
#include "libsample/base/error.h"
#include "libsample/base/units.h"

namespace opsample {
namespace {

constexpr std::size_t kTrackingRingSize = 512 << 10;
constexpr std::size_t kSwitchRingSize = 4 << 20;  // a third of a second of the fastest switching
constexpr std::size_t kOperationRingSize = 4 << 20;
// Rings of half the usual size are still large enough to do without the relay thread.
constexpr unsigned kHarmlessHalvings = 1;
constexpr unsigned kMostHalvings = 18;

std::size_t page_size() { return static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)); }

std::uint64_t samples_a_second(const SamplingPlan& plan, const Event& event) {
  constexpr std::uint64_t kRateOfCountedEvents = 10'000;  // a guess: it is up to the program
  if (event.period == 0) return plan.options.frequency;
  return event.is_clock() ? 1'000'000'000 / event.period : kRateOfCountedEvents;
}

enum class Stacks { kAsPlanned, kOnlyTheKernels };

std::uint64_t sample_size(const SamplingPlan& plan, Stacks stacks) {
  if (!plan.options.stacks) return 48;
  return stacks == Stacks::kAsPlanned ? 512 + plan.options.stacks->copied_bytes : 128;
}

std::uint64_t bytes_a_second(const SamplingPlan& plan, const Event& event, Stacks stacks) {
  return samples_a_second(plan, event) * sample_size(plan, stacks);
}

std::uint64_t largest_ring(const SamplingPlan& plan, const Event& event) {
  const std::uint64_t rings = plan.sampled_cpus.size() * plan.events.size();
  // Events that are all sampled, such as page faults, come in bursts.
  const std::uint64_t largest = event.period == 1 ? 64 << 20 : 8 << 20;
  return std::clamp<std::uint64_t>(std::bit_floor((128 << 20) / rings), 4 << 20, largest);
}

// Room for two seconds of samples; with copied stacks, for a fraction of one.
std::size_t sample_ring_size(const SamplingPlan& plan, const Event& event, Stacks stacks) {
  if (plan.ring_size != 0) return std::bit_ceil(plan.ring_size);
  return std::bit_ceil(std::clamp<std::uint64_t>(2 * bytes_a_second(plan, event, stacks), 128 << 10,
                                                 largest_ring(plan, event)));
}

// The stacks that the kernel has walked are small, but the first ones come as copies.
std::size_t bpf_ring_size(const SamplingPlan& plan, std::span<const Event> events) {
  constexpr std::uint64_t kLeast = 2 << 20;
  std::size_t size = 0;
  for (const Event& event : events)
    size = std::max(size, sample_ring_size(plan, event, Stacks::kAsPlanned));
  const bool is_slow = std::ranges::all_of(
      events, [&](const Event& event) { return samples_a_second(plan, event) < 250; });
  const std::uint64_t fair_share = std::bit_floor((128U << 20) / plan.sampled_cpus.size());
  return plan.ring_size != 0 ? size
         : is_slow           ? kLeast
                             : std::max(std::min<std::uint64_t>(size, fair_share), kLeast);
}

void raise_locked_memory_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  limit.rlim_cur = limit.rlim_max;
  ::setrlimit(RLIMIT_MEMLOCK, &limit);
}

}  // namespace

std::size_t EventRings::wanted_size(Role role, EventIndex event) const {
  if (role == Role::kSampling || role == Role::kBareSampling) {
    const bool is_bare = role == Role::kBareSampling || plan_.is_unwound_in_kernel(raw(event));
    return sample_ring_size(plan_, plan_.events[raw(event)],
                            is_bare ? Stacks::kOnlyTheKernels : Stacks::kAsPlanned);
  }
  if (role == Role::kBpfStacks) return bpf_ring_size(plan_, plan_.events);
  if (role == Role::kBpfCalls || role == Role::kBpfSums)
    return plan_.ring_size != 0 ? std::bit_ceil(plan_.ring_size) : kOperationRingSize;
  if (!plan_.waits->stacks) return kSwitchRingSize / 4;  // there is no privilege
  if (role == Role::kBpfWaitStacks)
    return plan_.ring_size != 0 ? std::bit_ceil(plan_.ring_size) : 8 << 20;
  return role == Role::kWaitStacks
             ? sample_ring_size(plan_, *plan_.waits->stacks, Stacks::kAsPlanned)
             : kSwitchRingSize;
}

// Rings that carry stack copies are read early. The sooner the daemon unwinds a few copies, the
// sooner the BPF programs get the rules and stop sending more.
std::size_t EventRings::pile_size(Role role, std::size_t capacity) {
  const bool has_copies =
      role == Role::kBpfStacks || role == Role::kBpfWaitStacks || role == Role::kBpfCalls;
  return std::min<std::size_t>(capacity / 4, has_copies ? 256 << 10 : capacity);
}

// perf reserves the full sample_stack_user size in the ring for each sample, and loses the whole
// sample if there is no room. So copies are limited to a rate at which the ring lasts while its
// reader waits for a CPU: 25 ms for the main thread, and 4 ms for the relay.
std::uint64_t EventRings::copy_stride(std::size_t index) const {
  constexpr std::uint64_t kAlwaysCopied = 2000;  // a second
  const Event& event = plan_.events[index];
  if (!plan_.options.stacks || !event.is_clock() || event.group != 0 ||
      plan_.is_unwound_in_kernel(index))
    return 1;
  const std::uint64_t bytes =
      relay_ ? allowed_size(Role::kSampling, static_cast<EventIndex>(index)) * 250
             : std::max<std::uint64_t>(plan_.ring_size, largest_ring(plan_, event)) * 40;
  const std::uint64_t copies =
      std::max(bytes / sample_size(plan_, Stacks::kAsPlanned), kAlwaysCopied);
  return std::max<std::uint64_t>((samples_a_second(plan_, event) + copies - 1) / copies, 1);
}

void EventRings::warn_of_shed_stacks() const {
  for (std::size_t index = 0; index < plan_.events.size(); ++index) {
    if (const std::uint64_t stride = copy_stride(index); stride > 1) {
      plan_.notices.push_back(fmt::format(
          "at this rate there is room to copy the user stack of only one in {} samples of {}; "
          "record as root with --unwind=bpf, or with a smaller --stack-size",
          stride, plan_.events[index].name));
    }
  }
}

std::size_t EventRings::allowed_size(Role role, EventIndex event) const {
  const std::size_t two_samples =
      plan_.options.stacks ? std::bit_ceil(2U * plan_.options.stacks->copied_bytes + 4096) : 0;
  return std::max({wanted_size(role, event) >> halvings_, two_samples, page_size()});
}

bool EventRings::needs_relay() const { return halvings_ > kHarmlessHalvings; }

// The kernel doesn't say how much more may be locked, so this tries smaller and smaller rings.
void EventRings::map_rings() {
  raise_locked_memory_limit();
  while (!try_to_map()) {
    if ((errno != EPERM && errno != ENOMEM) || ++halvings_ > kMostHalvings) {
      throw Restricted(
          "cannot map the sample rings: {}; raise `ulimit -l` or kernel.perf_event_mlock_kb, or "
          "stop your other profilers",
          errno_text(errno));
    }
  }
}

bool EventRings::try_to_map() {
  const auto unmap = [](std::vector<Stream>& streams) {
    for (Stream& stream : streams) {
      if (!stream.ring) stream.memory = {};
    }
  };
  const auto map = [](Stream& stream, std::size_t size) {
    if (!stream.ring)
      stream.memory = MemoryMapping::shared(stream.events.front().get(), page_size() + size);
    return stream.ring || stream.memory;
  };
  unmap(tracking_);
  unmap(sampling_);
  if (!std::ranges::all_of(sampling_, [&](Stream& stream) {
        return map(stream, allowed_size(stream.role, stream.event));
      })) {
    return false;
  }
  // Tracking gets what is left. A lost mapping costs more than a lost sample, though, so it must
  // not get too little.
  const std::size_t least =
      std::max({std::bit_ceil(2 * kLongestTrackingRecord), page_size(),
                std::min(allowed_size(Role::kSampling, {}), kTrackingRingSize) / 8});
  for (std::size_t size = kTrackingRingSize; size >= least; size /= 2) {
    unmap(tracking_);
    if (std::ranges::all_of(tracking_, [&](Stream& stream) { return map(stream, size); }))
      return true;
  }
  return false;
}

void EventRings::hand_over(Stream& stream, RingRelay& relay) const {
  const std::size_t size =
      std::max(wanted_size(stream.role, stream.event), 4 * allowed_size(stream.role, stream.event));
  stream.relayed = std::make_shared<RelayedRing>(std::move(stream.memory), size);
  relay.add(stream.relayed);
}

void EventRings::warn_of_small_rings() const {
  constexpr std::uint64_t kTicksASecond = 100;  // the relay may have to wait a tick for a CPU
  for (std::size_t index = 0; index < plan_.events.size() && needs_relay(); ++index) {
    const std::size_t size = allowed_size(Role::kSampling, static_cast<EventIndex>(index));
    const Stacks stacks =
        plan_.is_unwound_in_kernel(index) ? Stacks::kOnlyTheKernels : Stacks::kAsPlanned;
    if (size >= bytes_a_second(plan_, plan_.events[index], stacks) / copy_stride(index) /
                    kTicksASecond &&
        size >= plan_.ring_size) {
      continue;
    }
    return plan_.notices.push_back(fmt::format(
        "the limit on locked memory allows rings of only {} a CPU, so samples may be lost; raise "
        "`ulimit -l` or kernel.perf_event_mlock_kb",
        format_size(size)));
  }
}

}  // namespace opsample
