// A unit's line program in .debug_line.

#include "libsample/symbols/line_table.h"

#include "tests/fuzz/fuzzing.h"

namespace opsample {

void fuzz(FuzzedDataProvider& input) {
  const std::string bytes = input.ConsumeRemainingBytesAsString();
  StringPool strings;
  LineTable table({bytes, bytes, bytes}, 0, "/build", strings);
  constexpr std::array kAddresses{ElfAddress{0}, ElfAddress{0x10}, ElfAddress{0x1140},
                                  ElfAddress{0x1180}};
  require(table.find(kAddresses, [](ElfAddress) { return true; }).size() == kAddresses.size());
  for (std::uint64_t index = 0; index < 4; ++index) table.file(index);
}

}  // namespace opsample
