#include "daemon/sources/live/sampling_plan.h"

#include <unistd.h>

#include <algorithm>

#include "daemon/sources/live/proc_files.h"
#include "libsample/base/capabilities.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/events/cpus.h"
#include "libsample/events/event_parser.h"
#include "libsample/events/negotiation.h"
#include "libsample/events/tracepoints.h"

namespace opsample {
namespace {

// A thread to try the events on.
Tid first_target(const SamplingPlan& plan) {
  for (const Pid pid : plan.pids) {
    const auto process = process_of(main_thread_of(pid));
    if (!process) throw Error("there is no process {}; give --pid another, or --pid=all", raw(pid));
    if (*process != pid) {
      throw Error("{0} is a thread of process {1}; use --tid={0} or --pid={1}", raw(pid),
                  raw(*process));
    }
  }
  for (const Tid tid : plan.tids) {
    if (!process_of(tid)) {
      throw Error("there is no thread {}; give --tid another, or --tid=all", raw(tid));
    }
  }
  if (!plan.tids.empty()) return plan.tids.front();
  const Pid pid = plan.command ? *plan.command : plan.pids.front();
  const std::vector<Tid> threads = threads_of(pid);
  return threads.empty() ? main_thread_of(pid) : threads.back();  // the first may have exited
}

// Per-task events start their period afresh in each child, and so miss short processes. At period
// 1 nothing is missed, and other processes would flood the rings.
bool should_sample_per_cpu(const SamplingPlan& plan, const Launch& launch) {
  if (!plan.pids.empty() || !plan.tids.empty()) return false;
  if (!plan.command) return true;
  const auto needs_task = [](const Event& event) {
    return event.period == 1 || event.name == "task-clock";
  };
  return !launch.per_task && !plan.waits && std::ranges::none_of(plan.events, needs_task) &&
         probe(parse_event("cpu-clock"), {.cpus = plan.sampled_cpus}) == 0;
}

Trial trial_for(const SamplingPlan& plan, const Settings& settings) {
  return {.thread = plan.per_cpu ? std::nullopt : std::optional(first_target(plan)),
          .cpus = plan.sampled_cpus,
          .with_stacks = settings.callgraph > 0};
}

void fit_frequency(SamplingPlan& plan, std::uint64_t wanted, const Restrictions& restrictions) {
  plan.options.frequency = std::min(wanted, restrictions.highest_rate);
  if (plan.options.frequency == wanted || std::ranges::count(plan.events, 0, &Event::period) == 0) {
    return;
  }
  plan.notices.push_back(
      fmt::format("sampling {} times a second, the kernel's limit; for {}, run "
                  "`sudo sysctl kernel.perf_event_max_sample_rate={}`",
                  plan.options.frequency, wanted, wanted));
}

void fit_stacks(SamplingPlan& plan, const Settings& settings, const Restrictions& restrictions) {
  constexpr std::uint32_t kCopiedForTheFirstFrames = 512;
  if (settings.callgraph == 0) return;
  const bool wants_rules = settings.unwinding != Unwinding::kFramePointers;
  const bool by_rules = wants_rules && kSampledRegisters != 0;
  if (wants_rules && !by_rules) {
    plan.notices.emplace_back(
        "on this architecture stacks follow frame pointers; build with -fno-omit-frame-pointer");
  }
  const std::uint32_t for_frame_pointers = kSampledRegisters != 0 ? kCopiedForTheFirstFrames : 0;
  plan.options.stacks = {.follows_frame_pointers = !by_rules,
                         .copied_bytes = by_rules ? settings.stack_size : for_frame_pointers,
                         // More than the kernel's limit would be refused.
                         .longest_chain = static_cast<std::uint16_t>(
                             std::min(settings.callgraph + 1, restrictions.longest_chain))};
}

bool is_precise(const Event& event) {
  return event.name.starts_with("ibs_") || std::ranges::any_of(event.codes, &EventCode::precision);
}

// A precise event's stack has to be checked against the code. A program on a tracepoint would
// filter it for every other user of that tracepoint too.
bool can_have_bpf(const Event& event) {
  return !is_precise(event) && std::ranges::none_of(event.codes, [](const EventCode& code) {
    return code.type == PERF_TYPE_TRACEPOINT || code.type == PERF_TYPE_BREAKPOINT;
  });
}

void load_programs(SamplingPlan& plan, const Settings& settings, bool with_waits) {
  constexpr std::uint32_t kLargestBpfCopy = 512 << 10;
  plan.bpf = BpfPrograms::load({with_waits, plan.syscalls, plan.disk_requests});
  bpf::Control& control = *plan.bpf->maps().control;
  control.depth = settings.callgraph;
  control.blind_copy = settings.stack_size;
  control.largest_copy = kLargestBpfCopy;
  control.copies_always = settings.unwinding == Unwinding::kBoth ? 1 : 0;
}

// Nothing can stand in for BPF here.
void load_bpf_for_calls(SamplingPlan& plan, const Settings& settings, bool with_waits) {
  const char* option = plan.disk_requests ? "--io" : "--syscalls";
  if (!settings.cpus.empty())
    throw UsageError("a call can end on any CPU, so {} needs them all; give --cpu=all", option);
  try {
    if (is_in_pid_namespace()) {
      throw Restricted(
          "BPF knows processes by the host's ids, and this is a pid namespace; record from the "
          "host, or start the container with --pid=host");
    }
    load_programs(plan, settings, with_waits);
  } catch (const Restricted& refusal) {
    throw Restricted("cannot record with {}: {}", option, refusal.what());
  } catch (const Error& error) {
    throw Error("cannot record with {}: {}", option, error.what());
  }
}

bool wants_bpf_stacks(const Settings& settings) {
  return settings.unwinding != Unwinding::kCfi && settings.unwinding != Unwinding::kFramePointers &&
         settings.callgraph > 0;
}

void load_bpf(SamplingPlan& plan, const Settings& settings) {
  const Unwinding wanted = settings.unwinding;
  if (!wants_bpf_stacks(settings)) return;
  const auto unfit = std::ranges::find_if_not(plan.events, can_have_bpf);
  if (wanted != Unwinding::kAutomatic && unfit != plan.events.end()) {
    throw Error("BPF can't unwind the stacks of {}, which is {}; leave out --unwind", unfit->name,
                is_precise(*unfit) ? "precise" : "a tracepoint or a breakpoint");
  }
  // The tracepoints' ids are those of the first pid namespace.
  const bool with_waits = plan.waits && !is_in_pid_namespace();
  try {
    if (plan.events.size() > bpf::kMostEvents)
      throw Error("BPF takes at most {} events; record fewer", int{bpf::kMostEvents});
    if (!with_waits && std::ranges::none_of(plan.events, can_have_bpf))
      throw Error("BPF takes no precise events, tracepoints or breakpoints");
    if (!plan.bpf) load_programs(plan, settings, with_waits);
    plan.has_bpf_for_samples = true;
  } catch (const Restricted& refusal) {
    if (wanted != Unwinding::kAutomatic)
      throw Restricted("{}, or leave out --unwind", refusal.what());
    plan.why_no_bpf = refusal.what();
  } catch (const Error& error) {
    if (wanted != Unwinding::kAutomatic) throw Error("{}, or leave out --unwind", error.what());
    plan.why_no_bpf = error.what();
  }
}

// Reports compare waiting with running, so cpu-clock is added if no clock event was asked for.
void ask_for_waits(SamplingPlan& plan, const Settings& settings) {
  if (!settings.cpus.empty())
    throw UsageError(
        "a wait can end on any CPU, so --off-cpu needs them all; leave out --cpu, or give "
        "--cpu=all");
  if (std::ranges::none_of(plan.events, &Event::is_clock))
    plan.events.push_back(parse_event("cpu-clock"));
  plan.waits.emplace();
}

void fit_waits(SamplingPlan& plan, WaitPlan& waits, const Trial& trial) {
  // Not sched_waking, which comes before the waker has put the thread on a run queue.
  const std::string kWaking = "sched:sched_wakeup";
  const Event switches = parse_event("context-switches:1");
  if (probe(switches, trial) != 0) {
    return plan.notices.push_back(
        "waits are timed, but have no stacks or causes; for those, use sudo or `sudo sysctl "
        "kernel.perf_event_paranoid=1`");
  }
  waits.stacks = switches;
  waits.is_in_kernel = plan.bpf && plan.bpf->times_waits();
  if (waits.is_in_kernel) return;
  if (!plan.options.stacks)
    plan.notices.emplace_back(
        "without call stacks, waits have no places or causes; leave out --callgraph=0");
  const Tracepoints tracepoints;
  const auto offset = tracepoints.offset_of(kWaking, "pid");
  // The tracepoint's ids are those of the first pid namespace.
  if (offset && !is_in_pid_namespace() &&
      running_kernel().open(tracing_attributes(tracepoints.code_of(kWaking)), std::nullopt,
                            online_cpus().front(), kNoGroup)) {
    waits.wakings = tracepoints.code_of(kWaking);
    waits.woken_offset = *offset;
  } else {
    plan.notices.emplace_back(
        "the delay from a wake-up to a CPU counts as blocked, not as runnable; to tell them apart, "
        "record as root, outside a container");
  }
}

// For a service that samples the whole system in place of root. The kernel's names have their own
// notice.
void note_missing_capabilities(SamplingPlan& plan) {
  constexpr auto kNeeded =
      std::to_array<std::tuple<Capability, std::string_view, std::string_view>>(
          {{Capability::kSysPtrace, "CAP_SYS_PTRACE",
            "other users' processes that were running already, and code in containers"},
           {Capability::kDacReadSearch, "CAP_DAC_READ_SEARCH", "files that this user may not read"},
           {Capability::kCheckpointRestore, "CAP_CHECKPOINT_RESTORE",
            "libraries that have been deleted or replaced"}});
  for (const auto& [capability, name, loss] : kNeeded) {
    const bool is_implied =
        capability == Capability::kCheckpointRestore && holds(Capability::kSysAdmin);
    if (!holds(capability) && !is_implied && ::geteuid() != 0)
      plan.notices.push_back(fmt::format("without {} there may be no names for {}", name, loss));
  }
}

// The kernel stamps records with its own clock, whatever the reader's time namespace says.
void check_clock() {
  const std::string offsets = read_kernel_file("/proc/self/timens_offsets");
  std::string_view words = offsets;
  if (take_word(words) == "monotonic" && (take_word(words) != "0" || take_word(words) != "0")) {
    throw Restricted("this time namespace shifts the monotonic clock; record from outside it");
  }
}

}  // namespace

bool SamplingPlan::samples_kernel() const {
  return std::ranges::count(events, true, &Event::kernel) > 0 || (waits && waits->stacks);
}

bool SamplingPlan::has_stacks_with_skid() const {
  return options.stacks && std::ranges::any_of(events, is_precise);
}

bool SamplingPlan::is_unwound_in_kernel(std::size_t event) const {
  return has_bpf_for_samples && event < events.size() && can_have_bpf(events[event]);
}

SamplingPlan plan_sampling(const Settings& settings, const Launch& launch) {
  const Restrictions restrictions = Restrictions::of_this_process();
  check_clock();
  SamplingPlan plan;
  EventParser parser;
  plan.events = parser.parse(settings.events);
  plan.tracked_cpus = online_cpus();
  plan.sampled_cpus = choose_cpus(settings.cpus);
  plan.samples_every_cpu = settings.cpus.empty();
  plan.pids = settings.pids;
  plan.tids = settings.tids;
  if (launch.command != Pid{}) plan.command = launch.command;
  plan.ring_size = settings.ring_size;
  plan.heap_distance = settings.heap;
  if (settings.off_cpu) ask_for_waits(plan, settings);
  plan.disk_requests = settings.io;
  plan.syscalls = settings.syscalls || settings.io;
  // BPF is loaded first: it needs the most privilege, so its error names a cure for the rest too.
  if (plan.syscalls) load_bpf_for_calls(plan, settings, plan.waits && wants_bpf_stacks(settings));
  plan.per_cpu = should_sample_per_cpu(plan, launch);
  const Trial trial = trial_for(plan, settings);
  plan.notices = fit_sampled_events(plan.events, parser, trial, restrictions);
  fit_frequency(plan, settings.frequency, restrictions);
  fit_stacks(plan, settings, restrictions);
  load_bpf(plan, settings);
  if (plan.waits) fit_waits(plan, *plan.waits, trial);
  if (plan.is_system_wide()) note_missing_capabilities(plan);
  plan.options.inherit = !plan.per_cpu;
  plan.options.enable_on_exec = !plan.per_cpu && plan.command;
  plan.options.features = probe_features(plan.sampled_cpus.front());
  // A task's events can wait on a CPU that is offline, and can't be added to its children later.
  if (!plan.per_cpu) plan.tracked_cpus = present_cpus();
  if (plan.samples_every_cpu) plan.sampled_cpus = plan.tracked_cpus;
  return plan;
}

}  // namespace opsample
