#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/bpf/programs.h"
#include "daemon/sources/record_sink.h"
#include "libsample/control/messages.h"
#include "libsample/control/settings.h"
#include "libsample/events/attributes.h"

namespace opsample {

// How waits are followed. Their times need only the records of switches.
struct WaitPlan {
  std::optional<Event> stacks;  // sampled as a thread leaves a CPU
  std::optional<EventCode> wakings;
  std::size_t woken_offset = 0;  // in the tracepoint's fields
  bool is_in_kernel = false;     // the BPF programs then tell all of that
};

// What will be sampled: what was asked for, fitted to what this machine has and allows.
struct SamplingPlan {
  std::vector<Event> events;
  // The events of these four follow the others, in this order.
  std::optional<WaitPlan> waits;
  bool syscalls = false;
  bool disk_requests = false;
  std::uint64_t heap_distance = 0;  // 0 if allocations are not recorded
  SamplingOptions options;
  std::vector<Cpu> sampled_cpus;
  std::vector<Cpu> tracked_cpus;  // all: a process may map a file on one CPU and run it on another

  bool samples_every_cpu = true;

  // Either the events see whole CPUs, or they are attached to these processes or threads.
  bool per_cpu = true;
  std::vector<Pid> pids;
  std::vector<Tid> tids;
  std::optional<Pid> command;

  std::unique_ptr<BpfPrograms> bpf;
  bool has_bpf_for_samples = false;
  std::string why_no_bpf;  // where it would have been used

  std::uint64_t ring_size = 0;
  std::vector<std::string> notices;

  EventIndex event_of_calls() const {
    return static_cast<EventIndex>(events.size() + (waits ? 1 : 0));
  }
  EventIndex first_heap_event() const {
    return static_cast<EventIndex>(raw(event_of_calls()) + (syscalls ? 1 : 0) +
                                   (disk_requests ? 1 : 0));
  }
  bool samples_kernel() const;
  // Whether the BPF program takes the stacks of the event with this index.
  bool is_unwound_in_kernel(std::size_t event) const;
  // See unwind/skid.h.
  bool has_stacks_with_skid() const;
  bool is_system_wide() const { return per_cpu && !command; }
};

// Throws if the kernel refuses something that has no fair substitute.
SamplingPlan plan_sampling(const Settings& settings, const Launch& launch);

}  // namespace opsample
