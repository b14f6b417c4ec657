#pragma once

// Why the kernel refused an event, in words that name the smallest change that lifts the refusal.

#include <linux/perf_event.h>

#include <cerrno>
#include <optional>
#include <string>

#include "libsample/base/types.h"
#include "libsample/events/event.h"
#include "libsample/events/pmu.h"

namespace opsample {

struct Refusal {
  int code;  // an errno
  const Event* event;
};

inline bool is_permission_error(int code) { return code == EACCES || code == EPERM; }
inline bool is_absent_event(int code) {
  return code == ENOENT || code == ENODEV || code == EOPNOTSUPP;
}

// What the kernel's refusal of an event depends on.
struct Restrictions {
  int paranoid = 2;
  std::uint64_t highest_rate = 100'000;
  bool seccomp = false;
  std::uint32_t longest_chain = PERF_MAX_STACK_DEPTH;
  bool has_only_perfmon = false;  // CAP_PERFMON without CAP_SYS_ADMIN, as the service has
  const char* pmu_folder = kPmuFolder;

  static Restrictions of_this_process();
};

std::string explain(Refusal refusal, std::optional<Tid> thread, const Restrictions& restrictions,
                    EventUse use = EventUse::kSampling);

// Throws that explanation: as a Restricted if the machine forbids or lacks the event, and as an
// Error if the event may have been asked for wrongly.
[[noreturn]] void throw_refusal(int code, const std::string& explanation);

}  // namespace opsample
