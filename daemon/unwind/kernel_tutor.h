#pragma once

// The BPF programs start out knowing nothing. A stack that they can't finish comes as a copy, the
// daemon unwinds that, and this class then teaches them the mappings and the rules on its way. So
// only code that is sampled costs anything, and no sample waits for a table.
//
// What they have been taught lags behind the process. So each stack that they have walked is
// checked against the mappings of its own moment.

#include <vector>

#include <absl/container/flat_hash_map.h>

#include "daemon/bpf/kernel_tables.h"
#include "daemon/track/tasks.h"
#include "daemon/unwind/unwind_tables.h"

namespace opsample {

class KernelTutor {
 public:
  KernelTutor(const BpfMaps& maps, const Architecture& architecture, UnwindTables& tables);

  // After the copy that came with `walk` has been unwound to `places`.
  void teach(const KernelWalk& walk, const Process& process, Tid tid,
             std::span<const CodeLocation> places, const bpf::PythonRuntime& python = {});
  // Checks one frame of a stack that the kernel has unwound. `mapping` is what the process really
  // had at `address`. If the kernel's mapping agrees, returns the range that both cover, in which
  // other frames need no check. Otherwise returns nothing, and takes a stale mapping away from the
  // kernel.
  std::optional<Range<RuntimeAddress>> confirm(ProcessKey process, const Mapping& mapping,
                                               RuntimeAddress address);
  // For a process whose samples are not kept.
  void ignore(ProcessKey process);

  void tidy(MonotonicTime now);

 private:
  // A mapping that has been uploaded to the BPF programs.
  struct Lesson {
    Mapping mapping;
    MonotonicTime used{};
    // When it was taken away from the kernel. Samples that were unwound with it may still be in the
    // rings and must be checked against it, so for a while no other mapping is uploaded at its
    // addresses.
    std::optional<MonotonicTime> withdrawn{};
  };
  // What the BPF programs have been told about one process.
  struct Pupil {
    std::vector<Lesson> lessons{};  // sorted by address, and not overlapping
    MonotonicTime used{};
    std::optional<MonotonicTime> ignored_since{};
    bpf::PythonRuntime python{};
  };

  // Each returns whether the kernel has to be told.
  bool add_lesson(Pupil& pupil, const Mapping& mapping);
  static bool withdraw(Lesson& lesson);
  bool teach_rules(CodeLocation place, Tid tid);
  void tell_kernel(ProcessKey process, Pupil& pupil);

  KernelTables kernel_;
  const Architecture& architecture_;
  UnwindTables& tables_;
  RuleNumber for_generated_code_;
  RuleNumber for_trampolines_;
  PerImage<ImageNumber> numbers_;
  ImageNumber last_number_{};
  absl::flat_hash_map<ProcessKey, Pupil> pupils_;
  MonotonicTime now_{};
  MonotonicTime swept_{};
  double blocks_allowed_;
};

}  // namespace opsample
