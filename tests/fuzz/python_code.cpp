// A code object, as a process may forge it. Every offset must still find exactly one line.

#include "daemon/runtimes/python_code.h"

#include <algorithm>

#include "tests/fuzz/fuzzing.h"

namespace opsample {

void fuzz(FuzzedDataProvider& input) {
  PythonCodeSeen::Contents contents;
  contents.minor_version = input.ConsumeIntegralInRange(9, 14);
  contents.first_line = input.ConsumeIntegral<std::uint32_t>();
  contents.name = {input.ConsumeRandomLengthString(64), input.ConsumeIntegralInRange(0U, 7U)};
  contents.line_table = input.ConsumeRemainingBytesAsString();
  const std::vector<CodeLineRow> lines = decode_python_code(contents).lines;
  require(!lines.empty() && raw(lines.front().offset) == 0);
  require(std::ranges::adjacent_find(lines, std::greater_equal{}, &CodeLineRow::offset) ==
          lines.end());
}

}  // namespace opsample
