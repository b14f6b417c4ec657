#pragma once

#include <linux/perf_event.h>

#include <memory>
#include <span>
#include <vector>

#include "daemon/bpf/kernel/shared_operations.h"
#include "libsample/base/file.h"
#include "libsample/base/types.h"

namespace opsample {

// The maps that the daemon shares with the programs, as memory.
struct BpfMaps {
  bpf::Control* control = nullptr;
  std::span<bpf::Rule> rules{};
  std::span<bpf::Line> lines{};
  std::span<bpf::ProcessMappings> processes{};
  std::span<__u64> python_stamps{};
  std::span<__u64> followed{};
  std::span<bpf::BusyThread> busy_threads{};
  bpf::OperationControl* operation_control = nullptr;
  std::span<bpf::SumTable> sum_tables{};
  std::span<bpf::KnownTarget> known_targets{};
};

// What is loaded beside the program for samples.
struct BpfParts {
  bool waits = false;  // if the kernel has what they need
  bool calls = false;
  bool requests = false;
};

// How often the kernel has not run those programs.
struct SkippedRuns {
  std::uint64_t calls = 0;
  std::uint64_t requests = 0;
};

// The programs of kernel/, loaded. Nothing is pinned, so the kernel unloads them when this goes or
// the process dies.
class BpfPrograms {
 public:
  // Throws an Error that says why it can't, and what would help.
  static std::unique_ptr<BpfPrograms> load(BpfParts parts);
  virtual ~BpfPrograms() = default;

  virtual const BpfMaps& maps() const = 0;
  // Whether the programs for waits are on the scheduler's tracepoints. They are idle until
  // Control::follows_waits is set.
  virtual bool times_waits() const = 0;

  virtual SkippedRuns skipped_runs() const = 0;
  // Each has its key and its cgroup, and began at `first`.
  virtual std::vector<bpf::OperationSum> calls_in_progress() const = 0;

  // The event must have been opened with a tag: see bpf::EventFlag.
  virtual void attach_to(const Fd& sampling_event) = 0;
  virtual void set_ring(Cpu cpu, bpf::Ring ring, const Fd& output_event) = 0;
};

}  // namespace opsample
