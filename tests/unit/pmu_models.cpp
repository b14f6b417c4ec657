// The facts here are from Linux 6.1 and 6.12. Comments name the functions that they come from.

#include "tests/unit/pmu_models.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "libsample/base/units.h"

namespace opsample {
namespace {

using Group = std::span<const ModelEvent>;

constexpr std::uint32_t kIbsType = 11;
const std::vector<Cpu> kFirstCpus{Cpu{0}, Cpu{1}, Cpu{2}, Cpu{3}};
const std::vector<Cpu> kLastCpus{Cpu{4}, Cpu{5}};

bool is_generic(const perf_event_attr& attr) {
  return attr.type == PERF_TYPE_HARDWARE || attr.type == PERF_TYPE_HW_CACHE;
}

bool is_elsewhere(const ModelEvent& event) {
  const std::vector<Cpu>& cpus = event.pmu->cpus;
  return event.cpu != kAnyCpu && !cpus.empty() && std::ranges::count(cpus, event.cpu) == 0;
}

// Whether it is this event, by its generic code or by the PMU's own.
bool is(const perf_event_attr& attr, perf_hw_id generic, std::uint64_t own) {
  return is_generic(attr) ? attr.type == PERF_TYPE_HARDWARE && attr.config == generic
                          : attr.config == own;
}

std::ptrdiff_t on_hardware(Group group) {
  return std::ranges::count_if(group, [](const ModelEvent& other) { return other.pmu != nullptr; });
}

// arch/x86/events/core.c and intel/ds.c.
ModelPmu::Driver intel(std::ptrdiff_t counters, bool every_event_is_precise) {
  return [=](ModelEvent& event, Group group) {
    const perf_event_attr& attr = event.attr;
    // x86_pmu_event_init
    if ((attr.type != event.pmu->type && !is_generic(attr)) || is_elsewhere(event)) return ENOENT;
    // x86_pmu_hw_config. These CPUs have all three levels.
    if (attr.precise_ip != 0 && attr.sample_period == 0) return EINVAL;
    // intel_pebs_constraints: before Ice Lake, only the events in a table have PEBS.
    const bool has_pebs = every_event_is_precise || is(attr, PERF_COUNT_HW_CPU_CYCLES, 0x3c) ||
                          is(attr, PERF_COUNT_HW_INSTRUCTIONS, 0xc0) ||
                          is(attr, PERF_COUNT_HW_BRANCH_MISSES, 0xc5);
    if (attr.precise_ip != 0 && !has_pebs) return EINVAL;
    // validate_group. The most precise level has only one counter.
    const auto is_most_precise = [](const ModelEvent& one) { return one.attr.precise_ip == 3; };
    if (is_most_precise(event) && std::ranges::any_of(group, is_most_precise)) return EINVAL;
    return on_hardware(group) < counters ? 0 : EINVAL;
  };
}

// intel_pmu_hw_config: the metrics can only be counted, in a group that a counted `slots` leads.
ModelPmu::Driver with_metrics(ModelPmu::Driver others) {
  return [others = std::move(others)](ModelEvent& event, Group group) {
    constexpr std::uint64_t kSlots = 0x400;
    const perf_event_attr& attr = event.attr;
    const bool is_metric = !is_generic(attr) && (attr.config & 0x80ff) == 0x8000;
    const bool is_led = !group.empty() && group.front().attr.config == kSlots &&
                        group.front().attr.sample_period == 0;
    return is_metric && (attr.sample_period != 0 || !is_led) ? EINVAL : others(event, group);
  };
}

// The attributes in intel/core.c.
std::map<std::string, std::string> skylake_events(const std::string& any) {
  return {{"topdown-total-slots", "event=0x3c,umask=0x0" + any},
          {"topdown-slots-issued", "event=0xe,umask=0x1"},
          {"topdown-slots-retired", "event=0xc2,umask=0x2"},
          {"topdown-fetch-bubbles", "event=0x9c,umask=0x1"},
          {"topdown-recovery-bubbles", "event=0xd,umask=0x3,cmask=1" + any}};
}
const std::map<std::string, std::string> kLargeCoreEvents{
    {"cpu-cycles", "event=0x3c"},
    {"instructions", "event=0xc0"},
    {"slots", "event=0x00,umask=0x4"},
    {"topdown-retiring", "event=0x00,umask=0x80"},
    {"topdown-bad-spec", "event=0x00,umask=0x81"},
    {"topdown-fe-bound", "event=0x00,umask=0x82"},
    {"topdown-be-bound", "event=0x00,umask=0x83"}};
const std::map<std::string, std::string> kSmallCoreEvents{
    {"cpu-cycles", "event=0x3c"},
    {"instructions", "event=0xc0"},
    {"topdown-retiring", "event=0xc2,umask=0x0"},
    {"topdown-bad-spec", "event=0x73,umask=0x0"},
    {"topdown-fe-bound", "event=0x71,umask=0x0"},
    {"topdown-be-bound", "event=0x74,umask=0x0"}};

// arch/x86/events/amd/core.c and ibs.c.
int amd_core(ModelEvent& event, Group group) {
  perf_event_attr& attr = event.attr;
  if (attr.type != PERF_TYPE_RAW && !is_generic(attr)) return ENOENT;
  // forward_event_to_ibs
  if (attr.precise_ip > 2) return EOPNOTSUPP;
  if (attr.precise_ip != 0) {
    if (is(attr, PERF_COUNT_HW_CPU_CYCLES, 0x76)) attr.type = kIbsType;
    return ENOENT;
  }
  return on_hardware(group) < 6 ? 0 : EINVAL;
}

int amd_ibs(ModelEvent& event, Group /*group*/) {
  return event.attr.type != kIbsType ? ENOENT : event.attr.sample_period == 0 ? EINVAL : 0;
}

// drivers/perf/arm_pmu.c. It never looks at precise_ip.
ModelPmu::Driver arm(std::set<std::uint64_t> generic_events, bool is_apple) {
  return [generic = std::move(generic_events), is_apple](ModelEvent& event, Group group) {
    const perf_event_attr& attr = event.attr;
    // armpmu_event_init and armpmu_map_event
    const bool is_known = attr.type == event.pmu->type || attr.type == PERF_TYPE_RAW ||
                          (attr.type == PERF_TYPE_HARDWARE && generic.contains(attr.config));
    if (is_elsewhere(event) || !is_known) return ENOENT;
    // m1_pmu_set_event_filter, in apple_m1_cpu_pmu.c
    if (is_apple && attr.exclude_guest == 0) return EOPNOTSUPP;
    // validate_event: an event that is disabled, and stays so at an exec, needs no counter.
    const auto needs_counter = [](const ModelEvent& one) {
      return one.pmu != nullptr && (one.attr.disabled == 0 || one.attr.enable_on_exec != 0);
    };
    const auto needed =
        std::ranges::count_if(group, needs_counter) + (needs_counter(event) ? 1 : 0);
    return needed <= (is_apple ? 10 : 7) ? 0 : EINVAL;
  };
}

std::vector<ModelPmu> two_arm_pmus(Linux release, const char* little, const char* big,
                                   const ModelPmu::Driver& driver,
                                   const std::map<std::string, std::string>& events) {
  const bool is_new = release == Linux::k6_12;  // PERF_PMU_CAP_EXTENDED_HW_TYPE
  return {{little, 8, kFirstCpus, driver, events, is_new},
          {big, 9, kLastCpus, driver, events, is_new}};
}

}  // namespace

std::vector<ModelPmu> MachineModel::skylake() {
  return {{"cpu", PERF_TYPE_RAW, {}, intel(7, false), skylake_events("")}};
}

std::vector<ModelPmu> MachineModel::skylake_with_hyper_threading() {
  return {{"cpu", PERF_TYPE_RAW, {}, intel(5, false), skylake_events(",any=1")}};
}

std::vector<ModelPmu> MachineModel::ice_lake() {
  return {{"cpu", PERF_TYPE_RAW, {}, with_metrics(intel(12, true)), kLargeCoreEvents}};
}

std::vector<ModelPmu> MachineModel::gracemont() {
  return {{"cpu", PERF_TYPE_RAW, {}, intel(9, true), kSmallCoreEvents}};
}

std::vector<ModelPmu> MachineModel::neoverse() {
  return {{.name = "armv8_pmuv3_0",
           .type = 8,
           .cpus = {Cpu{0}, Cpu{1}, Cpu{2}, Cpu{3}, Cpu{4}, Cpu{5}},
           .driver = arm({PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS}, false),
           .event_bits = "config:0-15"}};
}

std::vector<ModelPmu> MachineModel::alder_lake() {
  return {{"cpu_core", PERF_TYPE_RAW, kFirstCpus, with_metrics(intel(12, true)), kLargeCoreEvents,
           true},
          {"cpu_atom", 10, kLastCpus, intel(9, true), kSmallCoreEvents, true}};
}

std::vector<ModelPmu> MachineModel::zen(Linux release) {
  return {{.name = "cpu",
           .type = PERF_TYPE_RAW,
           .cpus = {},
           .driver = amd_core,
           .event_bits = "config:0-7,32-35"},
          {.name = "ibs_op",
           .type = kIbsType,
           .cpus = {},
           .driver = amd_ibs,
           .takes_exclusions = false,
           .follows_threads = release == Linux::k6_12}};
}

std::vector<ModelPmu> MachineModel::big_little(Linux release) {
  return two_arm_pmus(release, "armv8_cortex_a53", "armv8_cortex_a72",
                      arm({PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS,
                           PERF_COUNT_HW_CACHE_REFERENCES, PERF_COUNT_HW_CACHE_MISSES,
                           PERF_COUNT_HW_BRANCH_INSTRUCTIONS, PERF_COUNT_HW_BRANCH_MISSES},
                          false),
                      {{"cpu_cycles", "event=0x0011"},
                       {"inst_retired", "event=0x0008"},
                       {"l1d_cache", "event=0x0004"},
                       {"l1d_cache_refill", "event=0x0003"},
                       {"br_mis_pred", "event=0x0010"}});
}

std::vector<ModelPmu> MachineModel::apple_m1(Linux release) {
  return two_arm_pmus(release, "apple_icestorm_pmu", "apple_firestorm_pmu",
                      arm({PERF_COUNT_HW_CPU_CYCLES, PERF_COUNT_HW_INSTRUCTIONS}, true),
                      {{"cycles", "event=0x02"}, {"instructions", "event=0x8c"}});
}

MachineModel::MachineModel(std::vector<ModelPmu> pmus) : pmus_(std::move(pmus)) {
  for (const ModelPmu& pmu : pmus_) {
    const std::string folder = "pmus/" + pmu.name;
    std::filesystem::create_directories(sysfs_ / (folder + "/events"));
    std::filesystem::create_directories(sysfs_ / (folder + "/format"));
    sysfs_.write(folder + "/type", std::to_string(pmu.type));
    sysfs_.write(folder + "/format/event", pmu.event_bits);
    sysfs_.write(folder + "/format/umask", "config:8-15");
    sysfs_.write(folder + "/format/any", "config:21");
    sysfs_.write(folder + "/format/cmask", "config:24-31");
    if (!pmu.cpus.empty()) sysfs_.write(folder + "/cpus", format_cpu_list(pmu.cpus));
    for (const auto& [name, terms] : pmu.events)
      sysfs_.write(fmt::format("{}/events/{}", folder, name), terms);
  }
}

// perf_init_event and perf_try_init_event, in kernel/events/core.c.
int MachineModel::find_pmu(ModelEvent& event, Group group) const {
  perf_event_attr& attr = event.attr;
  const auto try_on = [&](const ModelPmu& pmu) {
    event.pmu = &pmu;
    const int refusal = pmu.driver(event, group);
    const bool excludes =
        attr.exclude_kernel + attr.exclude_user + attr.exclude_hv + attr.exclude_guest > 0;
    return refusal == 0 && excludes && !pmu.takes_exclusions ? EINVAL : refusal;
  };
  const auto extended = static_cast<std::uint32_t>(is_generic(attr) ? attr.config >> 32 : 0);
  if (extended != 0) attr.config &= 0xffffffff;
  const std::uint32_t type = extended != 0      ? extended
                             : is_generic(attr) ? std::uint32_t{PERF_TYPE_RAW}
                                                : attr.type;
  if (const auto pmu = std::ranges::find(pmus_, type, &ModelPmu::type); pmu != pmus_.end()) {
    if (extended != 0 && type != PERF_TYPE_RAW && !pmu->takes_extended_type) return ENOENT;
    const int refusal = try_on(*pmu);
    const bool was_forwarded = refusal == ENOENT && attr.type == kIbsType && type != kIbsType;
    return was_forwarded ? find_pmu(event, group) : refusal;
  }
  for (const ModelPmu& pmu : pmus_) {
    if (const int refusal = try_on(pmu); refusal != ENOENT) return refusal;
  }
  return ENOENT;
}

// The system call itself, in the order of its checks.
int MachineModel::check(ModelEvent& event, Group group) const {
  if (!is_root && event.attr.exclude_kernel == 0) return EACCES;
  if (event.attr.type != PERF_TYPE_SOFTWARE) {
    if (const int refusal = find_pmu(event, group)) return refusal;
    if (event.thread && !event.pmu->follows_threads) return EINVAL;
  }
  if (!is_root && !event.thread) return EACCES;
  for (const ModelEvent& other : group) {
    const bool is_on_another_pmu =
        event.pmu != nullptr && other.pmu != nullptr && event.pmu != other.pmu;
    if (is_on_another_pmu || event.cpu != other.cpu || event.thread != other.thread) return EINVAL;
  }
  return 0;
}

// A group counts only where all of it can.
std::uint64_t MachineModel::cpus_counted(const ModelEvent& event, Group group) const {
  if (event.cpu != kAnyCpu) return 1;
  const ModelPmu* pmu = event.pmu;
  for (const ModelEvent& other : group) pmu = pmu != nullptr ? pmu : other.pmu;
  return pmu == nullptr || pmu->cpus.empty() ? cpus.size() : pmu->cpus.size();
}

Fd MachineModel::open(const perf_event_attr& attr, std::optional<Tid> thread, Cpu cpu,
                      int group) const {
  ModelEvent event{attr, thread, cpu, group};
  const Group members = group == kNoGroup ? Group() : groups_.at(group);
  if (const int refusal = check(event, members)) {
    errno = refusal;
    return {};
  }
  const std::uint64_t running = cpus_counted(event, members);
  const std::uint64_t enabled = thread ? cpus.size() : 1;
  Fd opened(::memfd_create("event", MFD_CLOEXEC));
  const auto given = counts.find(attr.config);
  const std::uint64_t count = given != counts.end() ? given->second : kCountOnEachCpu;
  const auto time = static_cast<std::uint64_t>(time_on_each_cpu.count());
  write_all(opened.get(), bytes_of(running * count, enabled * time, running * time),
            "a model's event");
  ::lseek(opened.get(), 0, SEEK_SET);
  opened_.insert_or_assign(opened.get(), event);
  groups_[opened.get()].clear();
  groups_[group == kNoGroup ? opened.get() : group].push_back(event);
  return opened;
}

}  // namespace opsample
