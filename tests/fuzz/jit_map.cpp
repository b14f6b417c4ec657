// /tmp/perf-PID.map. Only lines that cover a sampled address may come out, and each once.

#include "daemon/names/jit_map.h"

#include <algorithm>

#include "tests/fuzz/fuzzing.h"

namespace opsample {

void fuzz(FuzzedDataProvider& input) {
  constexpr std::array kSampled{FileOffset{0}, FileOffset{0x1010}, FileOffset{~std::uint64_t{1}}};
  JitMapFilter filter;
  for (const FileOffset address : kSampled) filter.add_address(address);
  const Fd map = file_holding(input.ConsumeRemainingBytesAsString());
  std::vector<SymbolRow> symbols;
  for (const bool is_final : {false, true, true}) filter.read(map, is_final, ImageId{1}, symbols);
  require(symbols.size() <= 2 * kSampled.size());
  for (const SymbolRow& symbol : symbols) {
    const Range<FileOffset> range{symbol.offset, symbol.offset + symbol.size};
    require(
        std::ranges::any_of(kSampled, [&](FileOffset address) { return range.contains(address); }));
  }
}

}  // namespace opsample
