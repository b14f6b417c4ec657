#pragma once

// Intel's PEBS and AMD's IBS report the instruction that caused a sample. The registers and the
// stack are read later, by the interrupt, and meanwhile the thread may have made calls or returned
// from them. That delay is the skid. Unwinding the later stack from the earlier address finds
// callers that never called the sampled function, so such a stack is kept only with evidence.

#include <optional>
#include <span>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "daemon/images/image_files.h"
#include "daemon/images/per_image.h"
#include "daemon/track/tasks.h"
#include "daemon/unwind/call_targets.h"

namespace opsample {

class SkidCheck {
 public:
  // `kernel_functions` is sorted. Without them, a kernel stack is kept only if there was no skid.
  SkidCheck(ImageFiles& files, std::vector<Range<RuntimeAddress>> kernel_functions)
      : files_(files), kernel_functions_(std::move(kernel_functions)) {}

  // The kernel's chain starts where the interrupt came. This finds the sampled function's frame
  // in it, if that function has not returned.
  std::optional<std::size_t> find_kernel_frame(RuntimeAddress sampled,
                                               std::span<const RuntimeAddress> chain) const;

  // Nothing if the bounds of the functions there are not known.
  std::optional<bool> are_in_one_function(CodeLocation one, CodeLocation other, Tid tid);

  // Whether the machine code confirms a chain that was unwound from `sampled`: the first caller
  // must really call the sampled function. A chain that doesn't reach the outermost frame also
  // needs this many callers.
  static constexpr std::size_t kConvincingCallers = 8;
  bool bears_out(CodeLocation sampled, const CallChain& chain, Tid tid);

  // A file that the calls above had to do without, and that is worth waiting for.
  std::optional<Question> take_awaited() { return std::exchange(awaited_, std::nullopt); }

  // Lets go of what has not been used for a while, and of what takes too much room.
  void tidy(MonotonicTime now);

 private:
  struct Code {
    std::optional<Answer<std::optional<CallTargets>>> loading{};
    MonotonicTime next_try{};
    MonotonicTime used{};
    const CallTargets* targets = nullptr;
    absl::flat_hash_map<FileOffset, CallTargets::Target> calls{};
    absl::flat_hash_map<std::pair<CallTargets::NameHash, ElfAddress>, bool> bindings{};
  };

  Code& code_of(CodeLocation place, Tid tid);
  std::optional<Range<ElfAddress>> function_at(CodeLocation place, Tid tid);
  bool calls(CodeLocation call, CodeLocation callee, Tid tid);

  ImageFiles& files_;
  std::vector<Range<RuntimeAddress>> kernel_functions_;
  PerImage<Code> code_;
  MonotonicTime now_{};
  std::optional<Question> awaited_;
};

}  // namespace opsample
