#pragma once

#include <linux/perf_event.h>

#include <memory>
#include <span>

#include "daemon/bpf/kernel/shared.h"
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
};

// The programs of kernel/, loaded. Nothing is pinned, so the kernel unloads them when this goes or
// the process dies.
class BpfPrograms {
 public:
  enum class Waits { kNo, kIfPossible };

  // Throws an Error that says why it can't, and what would help.
  static std::unique_ptr<BpfPrograms> load(Waits waits);
  virtual ~BpfPrograms() = default;

  virtual const BpfMaps& maps() const = 0;
  // Whether the programs for waits are on the scheduler's tracepoints. They are idle until
  // Control::follows_waits is set.
  virtual bool times_waits() const = 0;

  // The event must have been opened with a tag: see bpf::EventFlag.
  virtual void attach_to(const Fd& sampling_event) = 0;
  virtual void set_ring(Cpu cpu, bpf::Ring ring, const Fd& output_event) = 0;
};

}  // namespace opsample
