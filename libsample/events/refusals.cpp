#include "libsample/events/refusals.h"

#include <sys/prctl.h>

#include <algorithm>
#include <array>

#include "libsample/base/capabilities.h"
#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

template <class T>
T read_sysctl(std::string_view name, T fallback) {
  const std::string text = read_kernel_file(fmt::format("/proc/sys/kernel/{}", name));
  return parse_integer<T>(trim(text)).value_or(fallback);
}

bool has_core_pmu(const Restrictions& restrictions) {
  return std::ranges::any_of(list_pmus(restrictions.pmu_folder), &Pmu::is_core);
}

std::string explain_denial(int code, const Event& event, std::optional<Tid> thread,
                           const Restrictions& restrictions, std::string_view verb) {
  if (code == EPERM && restrictions.seccomp) {
    return "a seccomp filter forbids perf_event_open, as containers do by default; start the "
           "container with --cap-add=PERFMON (or --cap-add=SYS_ADMIN)";
  }
  // Upstream kernels stop at 2. Debian's and Ubuntu's higher levels let in CAP_SYS_ADMIN alone.
  if (restrictions.paranoid > 2 && restrictions.has_only_perfmon) {
    return fmt::format(
        "kernel.perf_event_paranoid is {}, and above 2 CAP_PERFMON is not enough to {}; run "
        "`sudo sysctl kernel.perf_event_paranoid=2`, and put that setting in "
        "/etc/sysctl.d/60-opsample.conf to keep it",
        restrictions.paranoid, verb);
  }
  int needed = 0;
  if (thread) needed = event.kernel ? 1 : 2;
  if (restrictions.paranoid > needed && !restrictions.has_only_perfmon) {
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

Restrictions Restrictions::of_this_process() {
  return {read_sysctl("perf_event_paranoid", 2),
          read_sysctl<std::uint64_t>("perf_event_max_sample_rate", 100'000),
          ::prctl(PR_GET_SECCOMP) > 0,
          read_sysctl<std::uint32_t>("perf_event_max_stack", PERF_MAX_STACK_DEPTH),
          holds(Capability::kPerfmon) && !holds(Capability::kSysAdmin)};
}

std::string explain(Refusal refusal, std::optional<Tid> thread, const Restrictions& restrictions,
                    EventUse use) {
  const int code = refusal.code;
  const Event& event = *refusal.event;
  const std::string_view verb = use == EventUse::kSampling ? "sample" : "count";
  if (is_permission_error(code)) return explain_denial(code, event, thread, restrictions, verb);
  if (is_absent_event(code)) {
    return fmt::format(
        "this machine cannot {} {}: {}; use --event=cpu-clock, or see `opctl --list-events`", verb,
        event.name,
        code == EOPNOTSUPP ? "its PMU can't do that, or not for these privilege levels"
        : has_core_pmu(restrictions)
            ? "its PMU has no such event"
            : "it has no hardware counters (virtual machines often have none)");
  }
  switch (code) {
    case EINVAL:
      return fmt::format(
          "the kernel refused to {} {}: its PMU may lack it, may need {}, or may have too few "
          "counters for its group; see `opctl --list-events`",
          verb, event.name, verb == "sample" ? "`ocount`" : "--system-wide");
    case ENOSYS: return "this kernel has no perf events; use one built with CONFIG_PERF_EVENTS";
    case ESRCH:
      return fmt::format("there is no process or thread {}; see `ps -eL`",
                         raw(thread.value_or(Tid{})));
    case EMFILE:
      return "too many open files: each thread needs one per CPU and event; raise the hard limit "
             "(`ulimit -Hn`), or choose fewer CPUs with --cpu";
    case EBUSY: return "another program holds the counters; stop it, or use --event=cpu-clock";
    default:
      return fmt::format("the kernel refused the event {}: {}; see `opctl --list-events`",
                         event.name, errno_text(code));
  }
}

void throw_refusal(int code, const std::string& explanation) {
  if (is_permission_error(code) || code == ENOSYS || code == EBUSY || code == EMFILE ||
      code == ENOENT)
    throw Restricted("{}", explanation);
  throw Error("{}", explanation);
}

}  // namespace opsample
