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
  // The part of a mapping around `address` that the kernel has unwound by the right rules. Nothing
  // if it took the code there for something else; it is then told to stop.
  std::optional<Range<RuntimeAddress>> confirm(ProcessKey process, const Mapping& mapping,
                                               RuntimeAddress address);
  // For a process whose samples are not kept.
  void ignore(ProcessKey process);

  void tidy(MonotonicTime now);

 private:
  struct Lesson {
    Mapping mapping;
    MonotonicTime used{};
    // Once it has been withdrawn, samples that were walked by it are still on their way. Until
    // they have come, nothing else is taught at its addresses.
    std::optional<MonotonicTime> withdrawn{};
  };
  struct Pupil {
    std::vector<Lesson> lessons{};  // in order, and apart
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
