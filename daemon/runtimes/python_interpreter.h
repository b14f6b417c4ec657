#pragma once

#include <optional>
#include <vector>

#include "daemon/bpf/kernel/shared.h"
#include "libsample/elf/elf_file.h"

namespace opsample {

// What an executable or a library that holds CPython says of itself without debug information.
struct PythonInterpreter {
  bpf::PythonRuntime runtime{};  // its addresses count from the start of the evaluation loop
  // _PyEval_EvalFrameDefault, and then the parts that the compiler has split from it.
  std::vector<Range<FileOffset>> evaluation_loop{};
};

// Nothing unless it is a 64-bit CPython 3.9 to 3.14, with the GIL.
std::optional<PythonInterpreter> identify_python(const ElfFile& elf);

}  // namespace opsample
