// /proc/kallsyms. A function that is found must hold the address.

#include <algorithm>

#include "daemon/images/kernel_symbols.h"
#include "tests/fuzz/fuzzing.h"

namespace opsample {

void fuzz(FuzzedDataProvider& input) {
  const Fd file = file_holding(input.ConsumeRemainingBytesAsString());
  KernelSymbols::peek("_stext", file.proc_path());
  const KernelSymbols symbols = KernelSymbols::load(file.proc_path());
  require(std::ranges::is_sorted(symbols.idle_code(), {}, &Range<RuntimeAddress>::end));
  for (const auto& function : symbols.functions_where([](std::string_view) { return true; })) {
    for (const RuntimeAddress address : {function.range.start - 1, function.range.end}) {
      const auto found = symbols.find(address);
      require(!found || (found->range.contains(address) && found->range != function.range));
    }
  }
}

}  // namespace opsample
