#include "daemon/sources/live/describe_run.h"

#include <sys/utsname.h>

#include <algorithm>

#include "libsample/base/text.h"
#include "libsample/events/cpus.h"

namespace opsample {
namespace {

constexpr std::uint64_t kNanosecondsPerSecond = 1'000'000'000;

std::string cpu_info(std::string_view text, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const auto value = field_of(text, key); !value.empty()) return std::string(value);
  }
  return {};
}

}  // namespace

RunDescription describe_run(const SamplingPlan& plan, const Launch& launch) {
  utsname system{};
  ::uname(&system);
  const std::string cpus = first_cpu_info();
  const std::string model = cpu_info(cpus, {"model name", "cpu model", "cpu", "uarch"});
  const std::string speed = cpu_info(cpus, {"cpu MHz"});

  RunDescription description{
      .run = {.host = system.nodename,
              .kernel = system.release,
              .machine = system.machine,
              .cpu_model = model.empty() ? system.machine : model,
              .cpu_mhz = parse_integer<std::int64_t>(split(speed, '.').front()).value_or(0),
              .cpus = std::ssize(plan.sampled_cpus),
              .target = launch.target,
              .settings = launch.settings},
      .events = {}};
  for (const Event& event : plan.events) {
    const std::uint64_t frequency = event.period == 0 ? plan.options.frequency : 0;
    // The kernel turns a clock's frequency into a fixed period.
    const bool has_fixed_rate = frequency != 0 && event.is_clock();
    const bool name_is_shared = std::ranges::count(plan.events, event.name, &Event::name) > 1;
    description.events.push_back(
        {.name = name_is_shared ? event.name_with_modifier() : event.name,
         .unit = event.unit(),
         .period = has_fixed_rate ? kNanosecondsPerSecond / frequency : event.period,
         .frequency = frequency,
         .kernel = event.kernel,
         .user = event.user});
  }
  if (plan.waits)
    description.events.push_back(
        {.name = std::string(kOffCpu), .unit = Unit::kNanoseconds, .kind = EventKind::kWaits});
  if (plan.syscalls)
    description.events.push_back(
        {.name = std::string(kSyscalls), .unit = Unit::kNanoseconds, .kind = EventKind::kSyscalls});
  if (plan.disk_requests)
    description.events.push_back({.name = std::string(kDiskRequests),
                                  .unit = Unit::kNanoseconds,
                                  .kind = EventKind::kDiskRequests});
  if (plan.heap_distance != 0)
    std::ranges::copy(heap_events(plan.heap_distance), std::back_inserter(description.events));
  return description;
}

}  // namespace opsample
