#pragma once

#include <cerrno>
#include <optional>
#include <string>
#include <vector>

#include "libsample/base/file.h"
#include "libsample/base/types.h"
#include "libsample/events/attributes.h"

namespace opsample {

// Without a thread, the event sees everything on the CPU. Empty, with errno set, on failure.
// It asks for less precision until the CPU grants it.
Fd open_event(perf_event_attr attr, std::optional<Tid> thread, Cpu cpu, int group = -1);

// 0 if the kernel would sample the event on every kind of core among the CPUs, else the errno that
// it refuses with.
int probe_event(const Event& event, std::optional<Tid> thread, const std::vector<Cpu>& cpus);
int probe_counting(const Event& event, std::optional<Tid> thread, Cpu cpu);
KernelFeatures probe_features(Cpu cpu);

inline bool is_permission_error(int code) { return code == EACCES || code == EPERM; }

// What the kernel's refusal of an event depends on.
struct Restrictions {
  int paranoid = 2;
  std::uint64_t highest_rate = 100'000;
  bool seccomp = false;
  std::uint32_t longest_chain = PERF_MAX_STACK_DEPTH;

  static Restrictions of_this_process();
};

// The cause of a refusal and the smallest change that lifts it.
std::string explain_refusal(int code, const Event& event, std::optional<Tid> thread,
                            const Restrictions& restrictions, std::string_view verb = "sample");

std::vector<Cpu> online_cpus();
// With those that are offline.
std::vector<Cpu> present_cpus();
// All that are online if none is wanted. Throws for one that is not online.
std::vector<Cpu> choose_cpus(const std::vector<Cpu>& wanted);

}  // namespace opsample
