// A jitdump. Reading it twice gives nothing twice, and no code is larger than its range.

#include "daemon/runtimes/jitdump.h"

#include "tests/fuzz/fuzzing.h"

namespace opsample {

void fuzz(FuzzedDataProvider& input) {
  const Fd file = file_holding(input.ConsumeRemainingBytesAsString());
  JitdumpScanner scanner(std::make_shared<std::atomic<std::size_t>>());
  for (const JitEvent& event : scanner.read_on(file).events) {
    require(event.range.start <= event.range.end);
    const auto code = scanner.read_code(file, event.entry, event.range);
    require(event.moved_from || (code && code->row.code.size() <= event.range.size()));
  }
  require(scanner.read_on(file).events.empty());
}

}  // namespace opsample
