// A file that claims to be CPython.

#include "daemon/runtimes/python_interpreter.h"

#include "tests/fuzz/fuzzing.h"

namespace opsample {

void fuzz(FuzzedDataProvider& input) {
  const auto elf = ElfFile::open(file_holding(input.ConsumeRemainingBytesAsString()));
  const auto python = elf ? identify_python(*elf) : std::nullopt;
  require(!python || !python->evaluation_loop.empty());
}

}  // namespace opsample
