#pragma once

#include <string_view>
#include <vector>

#include "daemon/runtimes/compiled_code.h"
#include "daemon/runtimes/python_frames.h"
#include "daemon/track/process_tracker.h"
#include "daemon/unwind/frame_state.h"
#include "daemon/unwind/kernel_tutor.h"
#include "daemon/unwind/skid.h"
#include "daemon/unwind/unwind_tables.h"

namespace opsample {

// Turns a sample into its chain of callers: the kernel's frames, then the user's, with those of
// scripts put in. The user stack arrives in one of three forms: frames that the BPF program has
// already unwound, registers and a copy of the stack to unwind by CFI, or perf's frame pointer
// chain. Where the next caller can't be trusted the chain stops, and its ending says why.
class Unwinder {
 public:
  // `machine` is the recorded kernel's, as `uname -m` gives it. `depth` counts the sampled frame.
  // The kernel's functions are needed only for precise events.
  Unwinder(std::string_view machine, std::size_t depth, ImageFiles& files,
           std::vector<Range<RuntimeAddress>> kernel_functions = {});
  Unwinder(const Unwinder&) = delete;
  Unwinder& operator=(const Unwinder&) = delete;

  // From here on, unwinding a stack copy also uploads its mappings and rules to the BPF programs.
  void work_with(const BpfMaps& maps);
  // For a sample whose process is not followed.
  void ignore(const Sample& sample);

  // The result lasts until the next call. `depth` takes the place of the constructor's.
  const CallChain& unwind(const Sample& sample, const Process& process,
                          const ProcessTracker& tracker, std::optional<std::size_t> depth = {});

  // Has the tables of all the process's images loaded, for a stack that will be unwound later.
  void load_tables_of(const Process& process, Tid tid);
  // A file that the last unwind() or load_tables_of() needed and that is still loading. The same
  // call will give a better result once the question is settled.
  const std::optional<Question>& awaited() const { return awaited_; }

  // What puts the frames of scripts into the stacks.
  PythonFrames& python() { return python_; }
  CompiledCode& compiled_code() { return compiled_code_; }

  // Lets go of the rules that have not been used for a while.
  void tidy(MonotonicTime now) {
    tables_.tidy(now);
    skid_.tidy(now);
    python_.tidy();
    compiled_code_.tidy();
    if (tutor_) tutor_->tidy(now);
  }

 private:
  // One sample's user stack.
  struct Walk {
    const Sample& sample;
    const Process& process;
    const ProcessTracker& tracker;
    const Architecture* architecture;
    Registers registers{};
    StackMemory memory{};
    bool trusts_registers = true;
    CodeLocation first{};  // the innermost user frame
  };

  // False if the depth limit is reached. `first` is the sampled function's own entry in the chain.
  bool add_kernel_callers(const Walk& walk, std::size_t first);
  // False if the stack can't be shown to be that of the sampled address.
  bool walk_with_skid(Walk& walk);
  StackEnding walk_user_stack(Walk& walk);
  void teach_kernel(const Walk& walk, const KernelWalk& kernel, std::size_t first_caller);
  void add_script_frames(const Walk& walk);
  StackEnding take_kernels_walk(const Walk& walk, const KernelWalk& kernel);
  StackEnding walk_both_ways(Walk& walk, const KernelWalk& kernel);
  StackEnding walk_captured(Walk& walk);
  StackEnding walk_by_rules(Walk& walk, CodeLocation place);
  StackEnding walk_frame_pointers(Walk& walk, CodeLocation place);
  // Steps out of a frame that the kernel's chain has no link for. `next` is the chain's next entry.
  static std::optional<RuntimeAddress> step_beside_chain(Walk& walk, const UnwindRule& rule,
                                                         std::size_t& next);
  // Adds the caller that will resume at `address`; nothing, and sets the ending, if it can't.
  std::optional<CodeLocation> add_caller(const Walk& walk, RuntimeAddress address,
                                         bool was_interrupted);
  bool add(CodeLocation place);
  UnwindTables::Lookup table_of(const Mapping& mapping, Tid tid);
  // The rule is valid until the next call.
  const UnwindRule* rule_at(const Walk& walk, CodeLocation place);
  const UnwindRule* rule_of_generated_code(const Walk& walk, CodeLocation place);

  const Architecture* wide_ = nullptr;    // for 64-bit programs
  const Architecture* narrow_ = nullptr;  // for 32-bit programs
  std::size_t wanted_depth_;
  std::size_t depth_ = 0;  // of the current walk
  UnwindTables tables_;
  std::optional<KernelTutor> tutor_;
  PythonFrames python_;
  CompiledCode compiled_code_;
  SkidCheck skid_;
  UnwindRule wide_frame_rule_;
  UnwindRule narrow_frame_rule_;
  UnwindRule trampoline_rule_;
  Mapping skipped_caller_;
  CallChain chain_;
  CodeLocation last_place_;
  const UnwindRule* last_rule_ = nullptr;
  StackEnding why_no_rule_ = StackEnding::kNoUnwindInfo;  // at that place
  std::optional<Question> awaited_;
};

}  // namespace opsample
