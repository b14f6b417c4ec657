#include "libsample/events/generic_events.h"

#include <linux/perf_event.h>

#include <algorithm>
#include <array>

#include "libsample/base/format.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

constexpr std::uint32_t kHardware = PERF_TYPE_HARDWARE;
constexpr std::uint32_t kSoftware = PERF_TYPE_SOFTWARE;

// In the order of perf_hw_cache_id, perf_hw_cache_op_id and perf_hw_cache_op_result_id.
void add_cache_events(std::vector<GenericEvent>& events) {
  using Words = std::pair<const char*, const char*>;
  constexpr auto kCaches = std::to_array<Words>({{"L1-dcache", "first-level data cache"},
                                                 {"L1-icache", "first-level instruction cache"},
                                                 {"LLC", "last-level cache"},
                                                 {"dTLB", "data TLB"},
                                                 {"iTLB", "instruction TLB"},
                                                 {"branch", "branch predictor"},
                                                 {"node", "local memory node"}});
  constexpr auto kOperations =
      std::to_array<Words>({{"load", "loads"}, {"store", "stores"}, {"prefetch", "prefetches"}});
  for (std::uint64_t cache = 0; cache < kCaches.size(); ++cache) {
    for (std::uint64_t operation = 0; operation < kOperations.size(); ++operation) {
      const auto [prefix, what] = kCaches[cache];
      const auto [one, many] = kOperations[operation];
      const std::uint64_t config = cache | operation << 8;
      events.push_back({fmt::format("{}-{}", prefix, many), PERF_TYPE_HW_CACHE, config,
                        fmt::format("All {} of the {}", many, what)});
      events.push_back({fmt::format("{}-{}-misses", prefix, one), PERF_TYPE_HW_CACHE,
                        config | 1 << 16, fmt::format("Those {} that miss the {}", many, what)});
    }
  }
  for (const auto& [name, aliases] :
       {Words{"L1-dcache-load-misses", "data_cache_misses l1d_cache_refill"},
        Words{"dTLB-load-misses", "dtlb_load_misses"}, Words{"iTLB-load-misses", "itlb_misses"}}) {
    std::ranges::find(events, name, &GenericEvent::name)->aliases = aliases;
  }
}

std::vector<GenericEvent> make_events() {
  std::vector<GenericEvent> events{
      {"cycles", kHardware, PERF_COUNT_HW_CPU_CYCLES, "Clock cycles when not halted",
       "cpu-cycles cpu_clk_unhalted cpu_cycles global_power_events pm_run_cyc"},
      {"ref-cycles", kHardware, PERF_COUNT_HW_REF_CPU_CYCLES,
       "Cycles of the reference clock when not halted", "unhalted_reference_cycles"},
      {"bus-cycles", kHardware, PERF_COUNT_HW_BUS_CYCLES, "Bus cycles"},
      {"stalled-cycles-frontend", kHardware, PERF_COUNT_HW_STALLED_CYCLES_FRONTEND,
       "Cycles with no instruction to issue", "stall_frontend"},
      {"stalled-cycles-backend", kHardware, PERF_COUNT_HW_STALLED_CYCLES_BACKEND,
       "Cycles in which no instruction could go on", "stall_backend"},
      {"instructions", kHardware, PERF_COUNT_HW_INSTRUCTIONS, "Instructions retired",
       "inst_retired inst_retired_any_p retired_instructions pm_inst_cmpl"},
      {"cache-references", kHardware, PERF_COUNT_HW_CACHE_REFERENCES, "Last-level cache accesses",
       "llc_refs"},
      {"cache-misses", kHardware, PERF_COUNT_HW_CACHE_MISSES, "Last-level cache misses",
       "llc_misses"},
      {"branches", kHardware, PERF_COUNT_HW_BRANCH_INSTRUCTIONS, "Branches retired",
       "branch-instructions br_inst_retired retired_branch_instructions"},
      {"branch-misses", kHardware, PERF_COUNT_HW_BRANCH_MISSES, "Mispredicted branches",
       "br_miss_pred_retired br_misp_retired br_mis_pred retired_mispredicted_branch_instructions"},
      {"cpu-clock", kSoftware, PERF_COUNT_SW_CPU_CLOCK, "CPU time, by timer"},
      {"task-clock", kSoftware, PERF_COUNT_SW_TASK_CLOCK, "A task's CPU time, by timer"},
      {"page-faults", kSoftware, PERF_COUNT_SW_PAGE_FAULTS, "Page faults", "faults"},
      {"minor-faults", kSoftware, PERF_COUNT_SW_PAGE_FAULTS_MIN, "Page faults served from memory"},
      {"major-faults", kSoftware, PERF_COUNT_SW_PAGE_FAULTS_MAJ,
       "Page faults that wait for a disk"},
      {"context-switches", kSoftware, PERF_COUNT_SW_CONTEXT_SWITCHES, "Context switches", "cs"},
      {"cpu-migrations", kSoftware, PERF_COUNT_SW_CPU_MIGRATIONS, "Moves of a task to another CPU",
       "migrations"},
      {"alignment-faults", kSoftware, PERF_COUNT_SW_ALIGNMENT_FAULTS,
       "Unaligned accesses that the kernel mended"},
      {"emulation-faults", kSoftware, PERF_COUNT_SW_EMULATION_FAULTS,
       "Instructions that the kernel emulated"},
  };
  add_cache_events(events);
  return events;
}

}  // namespace

bool GenericEvent::is_called(std::string_view lower_case_name) const {
  return lower_case_name == lower_case(name) ||
         (!aliases.empty() && std::ranges::count(split(aliases, ' '), lower_case_name) > 0);
}

const std::vector<GenericEvent>& generic_events() {
  static const std::vector<GenericEvent> events = make_events();
  return events;
}

const GenericEvent* find_generic_event(std::string_view name) {
  const std::string wanted = lower_case(name);
  const auto found = std::ranges::find_if(
      generic_events(), [&](const GenericEvent& event) { return event.is_called(wanted); });
  return found == generic_events().end() ? nullptr : &*found;
}

bool is_oprofile_name(std::string_view name) {
  const GenericEvent* event = find_generic_event(name);
  return event != nullptr && event->type != kSoftware &&
         name.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == std::string_view::npos;
}

std::string event_name(std::uint32_t type, std::uint64_t config) {
  // On a hybrid machine, the top half of a generic event's code picks the PMU.
  const std::uint64_t own =
      type == kHardware || type == PERF_TYPE_HW_CACHE ? config & 0xffffffff : config;
  for (const GenericEvent& event : generic_events()) {
    if (event.type == type && event.config == own) return event.name;
  }
  if (type == PERF_TYPE_RAW) return fmt::format("r{:x}", config);
  return fmt::format("type{}/config={:#x}/", type, config);
}

std::string_view unit_mask_of(std::string_view name) {
  if (name.ends_with(":u") || name.ends_with(":k")) name.remove_suffix(2);
  const std::size_t colon = name.rfind(':');
  return colon == std::string_view::npos || name.substr(0, colon).ends_with(':')
             ? ""
             : name.substr(colon + 1);
}

std::string_view event_description(std::string_view name) {
  const GenericEvent* event = find_generic_event(name.substr(0, name.find(':')));
  return event == nullptr ? name : event->description;
}

}  // namespace opsample
