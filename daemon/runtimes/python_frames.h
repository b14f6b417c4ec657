#pragma once

// The BPF program reads a thread's Python frames at the moment of its sample, and describes each
// code object once. This class tells it where a process's interpreter is, remembers what it has
// described, and puts the frames into the native stack.

#include <memory>
#include <optional>
#include <span>
#include <tuple>

#include <absl/container/flat_hash_map.h>

#include "daemon/bpf/programs.h"
#include "daemon/images/image_files.h"
#include "daemon/images/per_image.h"
#include "daemon/runtimes/python_interpreter.h"
#include "daemon/track/tasks.h"

namespace opsample {

class PythonFrames {
 public:
  explicit PythonFrames(ImageFiles& files);

  // Until then it does nothing.
  void work_with(const BpfMaps& maps) { kernel_stamps_ = maps.python_stamps; }

  // Finds out whether the image is an interpreter. Returns a question that is worth waiting for.
  std::optional<Question> examine(const Mapping& mapping, Tid mapped_by);
  // All 0 unless one of its images has been found to be one.
  bpf::PythonRuntime runtime_of(const Process& process);

  void add(const PythonCodeSeen& seen);
  // Each frame becomes a caller of the evaluation loop that runs it. The new places are valid until
  // the next add().
  void insert(const KernelWalk& walk, CodeLocation sampled, CallChain& chain);

  void tidy() { interpreters_.forget_gone(); }

 private:
  struct Code {
    Mapping mapping;
    std::shared_ptr<const DescribedCode> object;
  };
  // Bounds the memory for code objects. When the newer of two generations is full, the older is
  // dropped and the BPF program's stamps are cleared. It then sends again the code that is still
  // sampled, which so stays known.
  struct Generation {
    absl::flat_hash_map<PythonStamp, std::shared_ptr<const Code>> by_stamp;
    // Processes that run the same function share its rows.
    absl::flat_hash_map<std::tuple<std::string, std::string, std::uint32_t>,
                        std::shared_ptr<const Code>>
        by_name;
    std::size_t bytes = 0;
  };

  static Code make_code(DescribedCode object);
  const PythonInterpreter* interpreter_in(const Mapping& mapping);
  bool is_in_evaluation_loop(CodeLocation place);
  // Appends the frames of one call of the loop, and removes them from `frames`.
  void add_group(std::span<const bpf::PythonFrame>& frames, std::vector<CodeLocation>& callers);
  const Code& code_with(PythonStamp stamp);

  ImageFiles& files_;
  Mapping skipped_caller_;
  std::span<__u64> kernel_stamps_;
  PerImage<std::optional<Answer<std::optional<PythonInterpreter>>>> interpreters_;
  Generation newer_;
  Generation older_;
  Code unknown_;
  Code outer_frames_;
  std::vector<bpf::PythonFrame> frames_;  // these two only spare allocations
  std::vector<CodeLocation> native_;
};

}  // namespace opsample
