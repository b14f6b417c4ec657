#include "libsample/events/open_event.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"

namespace opsample {
namespace {

constexpr Tid kThisThread{0};

template <class T>
T read_sysctl(std::string_view name, T fallback) {
  const std::string text = read_kernel_file(fmt::format("/proc/sys/kernel/{}", name));
  return parse_integer<T>(trim(text)).value_or(fallback);
}

std::string explain_denial(int code, const Event& event, std::optional<Tid> thread,
                           const Restrictions& restrictions) {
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
        "no permission to sample {} (kernel.perf_event_paranoid is {}); use sudo, or allow it with "
        "`sudo sysctl kernel.perf_event_paranoid={}`{}",
        kWhat.at(static_cast<std::size_t>(needed)), restrictions.paranoid, needed,
        !thread && restrictions.paranoid <= 2 ? ". `operf COMMAND` needs neither" : "");
  }
  if (!thread) return "a security module forbids perf_event_open; see the system's audit log";
  return fmt::format("no permission to sample thread {}: it is another user's; use sudo",
                     raw(*thread));
}

}  // namespace

Fd open_event(const perf_event_attr& attr, std::optional<Tid> thread, Cpu cpu) {
  perf_event_attr copy = attr;  // the kernel writes to it
  return Fd(static_cast<int>(::syscall(SYS_perf_event_open, &copy, thread ? raw(*thread) : -1,
                                       raw(cpu), -1, PERF_FLAG_FD_CLOEXEC)));
}

int probe_event(const Event& event, std::optional<Tid> thread, Cpu cpu) {
  const SamplingOptions oldest{.frequency = 1, .features = {false, false, false}};
  return open_event(sampling_attributes(event, oldest), thread, cpu) ? 0 : errno;
}

KernelFeatures probe_features(Cpu cpu) {
  const Event clock = parse_event("cpu-clock:u");
  const auto opens = [&](KernelFeatures features) {
    const SamplingOptions options{.frequency = 1, .features = features};
    return open_event(sampling_attributes(clock, options), kThisThread, cpu) &&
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
                            const Restrictions& restrictions) {
  switch (code) {
    case EACCES:
    case EPERM: return explain_denial(code, event, thread, restrictions);
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
      return fmt::format(
          "this machine cannot sample {}: it has no such hardware counter (virtual machines often "
          "have none); use --event=cpu-clock, or see `opctl --list-events`",
          event.name);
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

std::vector<Cpu> online_cpus() {
  const std::string path = "/sys/devices/system/cpu/online";
  auto cpus = parse_cpu_list(read_kernel_file(path), path);
  if (cpus.empty()) throw Error("cannot read {}; mount sysfs on /sys", path);
  return cpus;
}

}  // namespace opsample
