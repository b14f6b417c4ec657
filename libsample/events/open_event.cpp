#include "libsample/events/open_event.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/events/event_parser.h"

namespace opsample {
namespace {

constexpr Tid kThisThread{0};

template <class T>
T read_sysctl(std::string_view name, T fallback) {
  const std::string text = read_kernel_file(fmt::format("/proc/sys/kernel/{}", name));
  return parse_integer<T>(trim(text)).value_or(fallback);
}

bool has_core_pmu() { return std::ranges::any_of(list_pmus(kPmuFolder), &Pmu::is_core); }

std::vector<Cpu> read_cpus(std::string_view which) {
  const std::string path = fmt::format("/sys/devices/system/cpu/{}", which);
  auto cpus = parse_cpu_list(read_kernel_file(path), path);
  if (cpus.empty()) throw Error("cannot read {}; mount sysfs on /sys", path);
  return cpus;
}

std::string explain_denial(int code, const Event& event, std::optional<Tid> thread,
                           const Restrictions& restrictions, std::string_view verb) {
  if (code == EPERM && restrictions.seccomp) {
    return "a seccomp filter forbids perf_event_open, as containers do by default; start the "
           "container with --cap-add=PERFMON (or --cap-add=SYS_ADMIN)";
  }
  int needed = 0;
  if (thread) needed = event.kernel ? 1 : 2;
  if (restrictions.paranoid > needed) {
    constexpr auto kWhat =
        std::to_array({"every process on a CPU", "the kernel", "even your own programs"});
    return fmt::format(
        "no permission to {} {} (kernel.perf_event_paranoid is {}); use sudo, or allow it with "
        "`sudo sysctl kernel.perf_event_paranoid={}`{}",
        verb, kWhat.at(static_cast<std::size_t>(needed)), restrictions.paranoid, needed,
        !thread && restrictions.paranoid <= 2 && verb == "sample"
            ? ". `operf COMMAND` needs neither"
            : "");
  }
  if (!thread) return "a security module forbids perf_event_open; see the system's audit log";
  return fmt::format("no permission to {} thread {}: it is another user's; use sudo", verb,
                     raw(*thread));
}

}  // namespace

Fd open_event(perf_event_attr attr, std::optional<Tid> thread, Cpu cpu, int group) {
  while (true) {
    attr.size = sizeof attr;  // the kernel may write to it
    Fd event(static_cast<int>(::syscall(SYS_perf_event_open, &attr, thread ? raw(*thread) : -1,
                                        raw(cpu), group, PERF_FLAG_FD_CLOEXEC)));
    if (event || attr.precise_ip == 0) return event;
    --attr.precise_ip;
  }
}

int probe_event(const Event& event, std::optional<Tid> thread, const std::vector<Cpu>& cpus) {
  const SamplingOptions oldest{.frequency = 1, .features = {false, false, false}};
  int refusal = ENODEV;
  for (const EventCode& code : event.codes) {
    const auto cpu =
        std::ranges::find(cpus, &code, [&](Cpu candidate) { return event.code_for(candidate); });
    if (cpu == cpus.end()) continue;
    if (!open_event(sampling_attributes(event, code, oldest), thread, *cpu)) return errno;
    refusal = 0;
  }
  return refusal;
}

int probe_counting(const Event& event, std::optional<Tid> thread, Cpu cpu) {
  return open_event(counting_attributes(event, event.codes.front()), thread, cpu) ? 0 : errno;
}

KernelFeatures probe_features(Cpu cpu) {
  const Event clock = parse_event("cpu-clock:u");
  const auto opens = [&](KernelFeatures features) {
    const SamplingOptions options{.frequency = 1, .features = features};
    return open_event(sampling_attributes(clock, clock.codes.front(), options), kThisThread, cpu) &&
           open_event(tracking_attributes(options), kThisThread, cpu);
  };
  if (opens({})) return {};
  return {opens({true, false, false}), opens({false, true, false}), opens({false, false, true})};
}

Restrictions Restrictions::of_this_process() {
  return {read_sysctl("perf_event_paranoid", 2),
          read_sysctl<std::uint64_t>("perf_event_max_sample_rate", 100'000),
          ::prctl(PR_GET_SECCOMP) > 0,
          read_sysctl<std::uint32_t>("perf_event_max_stack", PERF_MAX_STACK_DEPTH)};
}

std::string explain_refusal(int code, const Event& event, std::optional<Tid> thread,
                            const Restrictions& restrictions, std::string_view verb) {
  switch (code) {
    case EACCES:
    case EPERM: return explain_denial(code, event, thread, restrictions, verb);
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
      return fmt::format(
          "this machine cannot {} {}: {}; use --event=cpu-clock, or see `opctl --list-events`",
          verb, event.name,
          code == EOPNOTSUPP ? "its PMU can't do that, or not for these privilege levels"
          : has_core_pmu()   ? "its PMU has no such event"
                             : "it has no hardware counters (virtual machines often have none)");
    case EINVAL:
      return fmt::format(
          "the kernel refused to {} {}: its PMU may lack it, may need {}, or may have too few "
          "counters for its group; see `opctl --list-events`",
          verb, event.name, verb == "sample" ? "`ocount`" : "--system-wide");
    case ENOSYS: return "this kernel has no perf events; use one built with CONFIG_PERF_EVENTS";
    case ESRCH:
      return fmt::format("there is no process or thread {}; see `ps -eL`",
                         raw(thread.value_or(kThisThread)));
    case EMFILE:
      return "too many open files: each thread needs one per CPU and event; raise the hard limit "
             "(`ulimit -Hn`), or choose fewer CPUs with --cpu";
    case EBUSY: return "another program holds the counters; stop it, or use --event=cpu-clock";
    default:
      return fmt::format("the kernel refused the event {}: {}; see `opctl --list-events`",
                         event.name, errno_text(code));
  }
}

std::vector<Cpu> online_cpus() { return read_cpus("online"); }
std::vector<Cpu> present_cpus() { return read_cpus("present"); }

std::vector<Cpu> choose_cpus(const std::vector<Cpu>& wanted) {
  const std::vector<Cpu> online = online_cpus();
  for (const Cpu cpu : wanted) {
    if (std::ranges::count(online, cpu) == 0) {
      throw Error("CPU {} is not online; give --cpu some of {}, or --cpu=all", raw(cpu),
                  format_cpu_list(online));
    }
  }
  return wanted.empty() ? online : wanted;
}

}  // namespace opsample
