#include "libsample/events/event.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <array>
#include <limits>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"

namespace opsample {
namespace {

struct NamedEvent {
  std::string_view name;
  std::uint32_t type;
  std::uint64_t config;
  std::string_view description;
  std::string_view aliases;  // perf's and OProfile's, in lower case
};

constexpr std::uint64_t read_misses(std::uint64_t cache) {
  return cache | PERF_COUNT_HW_CACHE_OP_READ << 8 | PERF_COUNT_HW_CACHE_RESULT_MISS << 16;
}

constexpr auto kEvents = std::to_array<NamedEvent>({
    {"cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, "Clock cycles when not halted",
     "cpu-cycles cpu_clk_unhalted cpu_cycles global_power_events pm_run_cyc"},
    {"ref-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES,
     "Cycles of the reference clock when not halted", "unhalted_reference_cycles"},
    {"instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, "Instructions retired",
     "inst_retired inst_retired_any_p retired_instructions pm_inst_cmpl"},
    {"cache-references", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES,
     "Last-level cache accesses", "llc_refs"},
    {"cache-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES, "Last-level cache misses",
     "llc_misses"},
    {"branches", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "Branches retired",
     "branch-instructions br_inst_retired retired_branch_instructions"},
    {"branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, "Mispredicted branches",
     "br_miss_pred_retired br_misp_retired br_mis_pred retired_mispredicted_branch_instructions"},
    {"L1-dcache-load-misses", PERF_TYPE_HW_CACHE, read_misses(PERF_COUNT_HW_CACHE_L1D),
     "Loads that miss the first-level data cache", "data_cache_misses l1d_cache_refill"},
    {"dTLB-load-misses", PERF_TYPE_HW_CACHE, read_misses(PERF_COUNT_HW_CACHE_DTLB),
     "Loads that miss the data TLB", "dtlb_load_misses"},
    {"iTLB-load-misses", PERF_TYPE_HW_CACHE, read_misses(PERF_COUNT_HW_CACHE_ITLB),
     "Fetches that miss the instruction TLB", "itlb_misses"},
    {"cpu-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, "CPU time, by timer", ""},
    {"task-clock", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, "A task's CPU time, by timer", ""},
    {"page-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, "Page faults", "faults"},
    {"minor-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN,
     "Page faults served from memory", ""},
    {"major-faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ,
     "Page faults that wait for a disk", ""},
    {"context-switches", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, "Context switches",
     "cs"},
    {"cpu-migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS,
     "Moves of a task to another CPU", "migrations"},
});

constexpr std::uint64_t kShortestTimerPeriod = 10'000;  // the kernel's floor, in nanoseconds

Event to_event(const NamedEvent& named) {
  return {.name = std::string(named.name), .type = named.type, .config = named.config};
}

Event find_event(std::string_view text) {
  const std::string wanted = lower_case(text);
  std::vector<std::string> names;
  for (const NamedEvent& named : kEvents) {
    const auto aliases = split(named.aliases, ' ');
    if (wanted == lower_case(named.name) ||
        (!wanted.empty() && std::ranges::count(aliases, wanted) > 0)) {
      return to_event(named);
    }
    names.emplace_back(named.name);
  }
  if (wanted.starts_with('r')) {
    if (const auto code = parse_integer<std::uint64_t>(wanted.substr(1), 16)) {
      return {.name = event_name(PERF_TYPE_RAW, *code), .type = PERF_TYPE_RAW, .config = *code};
    }
  }
  const auto near = nearest_words(wanted, names);
  throw UsageError("unknown event '{}'; {}`opctl --list-events` shows what this machine has", text,
                   near.empty() ? "" : fmt::format("did you mean {}? ", join(near, " or ")));
}

void apply_oprofile_fields(Event& event, const std::vector<std::string_view>& fields) {
  const std::string what = fmt::format("the count of {}", event.name);
  event.period = parse_count(fields[1], what, event.is_clock() ? kShortestTimerPeriod : 1,
                             std::numeric_limits<std::int64_t>::max());
  if (fields.size() > 2) {
    const std::string mask = lower_case(fields[2]);
    if (parse_integer<unsigned>(mask.substr(mask.starts_with("0x") ? 2 : 0), 16) != 0U) {
      throw UsageError("{} takes no unit mask: write 0, or give the whole code as rNNNN",
                       event.name);
    }
  }
  if (fields.size() > 3) event.kernel = parse_count(fields[3], "an event's KERNEL field", 0, 1) > 0;
  if (fields.size() > 4) event.user = parse_count(fields[4], "an event's USER field", 0, 1) > 0;
}

}  // namespace

bool Event::is_clock() const {
  return type == PERF_TYPE_SOFTWARE &&
         (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK);
}

std::string Event::name_with_modifier() const {
  if (kernel == user) return name;
  return name + (user ? ":u" : ":k");
}

Event parse_event(std::string_view text) {
  auto fields = split(trim(text), ':');
  Event event = find_event(fields.front());
  const std::string last = lower_case(fields.back());
  if (fields.size() > 1 && !last.empty() && last.find_first_not_of("uk") == std::string::npos) {
    event.user = last.find('u') != std::string::npos;
    event.kernel = last.find('k') != std::string::npos;
    fields.pop_back();
  }
  if (fields.size() > 5) {
    throw UsageError("'{}' has too many fields: write NAME:COUNT:UNITMASK:KERNEL:USER", text);
  }
  if (fields.size() > 1) apply_oprofile_fields(event, fields);
  if (!event.kernel && !event.user) {
    throw UsageError("'{}' samples neither the kernel nor user space: set one of them to 1", text);
  }
  return event;
}

std::vector<Event> parse_events(const std::vector<std::string>& lists) {
  std::vector<Event> events;
  for (const std::string& list : lists) {
    for (const std::string& item : split_list(list)) {
      Event event = parse_event(item);
      if (std::ranges::count(events, event.name_with_modifier(), &Event::name_with_modifier) > 0) {
        throw UsageError("the event {} is given twice; give it once", event.name);
      }
      events.push_back(std::move(event));
    }
  }
  return events;
}

std::string event_name(std::uint32_t type, std::uint64_t config) {
  for (const NamedEvent& named : kEvents) {
    if (named.type == type && named.config == config) return std::string(named.name);
  }
  if (type == PERF_TYPE_RAW) return fmt::format("r{:x}", config);
  return fmt::format("type{}/config={:#x}/", type, config);
}

std::string_view event_description(std::string_view name) {
  const auto* named = std::ranges::find(kEvents, name.substr(0, name.find(':')), &NamedEvent::name);
  return named == kEvents.end() ? name : named->description;
}

std::vector<Event> named_events() {
  std::vector<Event> events;
  events.reserve(kEvents.size());
  for (const NamedEvent& named : kEvents) events.push_back(to_event(named));
  return events;
}

}  // namespace opsample
