#include "opctl/control/machine_check.h"

#include <sys/resource.h>

#include "libsample/base/child.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/control/heap_protocol.h"
#include "libsample/control/installed_programs.h"
#include "libsample/events/cpus.h"
#include "libsample/events/event_parser.h"
#include "libsample/events/negotiation.h"

namespace opsample {
namespace {

std::string locked_memory_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_MEMLOCK, &limit);
  return limit.rlim_cur == RLIM_INFINITY ? "any amount" : format_size(limit.rlim_cur);
}

std::string open_files_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  return std::to_string(limit.rlim_max);
}

std::string describe_cores(EventParser& parser) {
  std::vector<std::string> cores;
  for (const Pmu& pmu : parser.pmus()) {
    if (pmu.is_core)
      cores.push_back(pmu.cpus.empty()
                          ? pmu.name
                          : fmt::format("{} (CPUs {})", pmu.name, format_cpu_list(pmu.cpus)));
  }
  return cores.empty() ? "none, so cpu-clock is sampled; a virtual machine gets one from its host "
                         "(QEMU: -cpu host)"
                       : join(cores, ", ");
}

bool kernel_addresses_are_shown() {
  std::string start(64 << 10, '\0');
  start.resize(read_at(open_regular("/proc/kallsyms"), 0, start));
  const std::size_t line = start.rfind('\n', start.find(" T ")) + 1;
  return start.find(" T ") != std::string::npos && start[start.find_first_not_of('0', line)] != ' ';
}

// Only the daemon has the programs, and only the kernel can say whether it takes them.
std::string describe_bpf() {
  const CapturedRun run = run_and_capture({find_helper("opsampled"), "--check-bpf"});
  return (run.status == 0 ? "" : "no: ") + std::string(trim(run.output + run.errors));
}

}  // namespace

std::string machine_check_text() {
  EventParser parser;
  const Restrictions restrictions = Restrictions::of_this_process();
  std::string text;
  const auto add = [&](std::string_view what, std::string_view state) {
    text += fmt::format("{:20}{}\n", what, state);
  };
  const auto add_permission = [&](std::string_view what, const char* name,
                                  std::optional<Tid> thread) {
    const Event event = parse_event(name);
    const int refusal = probe(event, {.thread = thread, .cpus = online_cpus()});
    add(what, refusal == 0 ? "yes" : "no: " + explain({refusal, &event}, thread, restrictions));
  };
  add("PMU", describe_cores(parser));
  const VendorEvents& vendor = parser.vendor_events();
  add("Vendor's events",
      vendor.problem().empty() ? join(vendor.cpu_types(), ", ") : "no: " + vendor.problem());
  add_permission("Your own programs", "cpu-clock:u", kThisThread);
  add_permission("The kernel", "cpu-clock", kThisThread);
  add_permission("The whole system", "cpu-clock", std::nullopt);
  add("Kernel symbols",
      kernel_addresses_are_shown()
          ? "yes"
          : "no: use sudo, or `sudo sysctl kernel.kptr_restrict=0 kernel.perf_event_paranoid=1`");
  add("Tracepoints",
      parser.tracepoints().problem().empty() ? "yes" : "no: " + parser.tracepoints().problem());
  add("Unwinding with BPF", describe_bpf());
  const auto add_part = [&](std::string_view what, bool is_there, std::string_view cure) {
    add(what, is_there ? "yes" : fmt::format("no: {}", cure));
  };
  add_part("Library for --heap", find_helper_file(heap::kLibrary).has_value(),
           "it is built only for glibc on x86-64 and arm64");
  add_part("Program for --ssh", find_program("ssh").has_value(), "install openssh-client");
  add_part("Program for --fleet", find_sibling("opfleet").has_value(),
           "build without --disable-reports");
  add("Highest rate",
      fmt::format("{} a second; `sudo sysctl kernel.perf_event_max_sample_rate=N` raises it",
                  restrictions.highest_rate));
  add("Kernel's chains",
      fmt::format("{} frames; `sudo sysctl kernel.perf_event_max_stack=N` raises it",
                  restrictions.longest_chain));
  add("Locked memory", fmt::format("{} KiB a CPU and {} more, or any for root; `sudo sysctl "
                                   "kernel.perf_event_mlock_kb=N` raises it",
                                   trim(read_kernel_file("/proc/sys/kernel/perf_event_mlock_kb")),
                                   locked_memory_limit()));
  add("Open files", open_files_limit() + "; `sudo prlimit --pid $$ --nofile=N` raises it");
  return text;
}

}  // namespace opsample
