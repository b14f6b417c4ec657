// /proc/kallsyms, and its packed form. A function that is found must hold the address.

#include <algorithm>

#include "daemon/images/kernel_symbols.h"
#include "tests/fuzz/fuzzing.h"

namespace opsample {
namespace {

void check(const KernelSymbols& symbols) {
  require(std::ranges::is_sorted(symbols.idle_code(), {}, &Range<RuntimeAddress>::end));
  for (const auto& function : symbols.functions_where([](std::string_view) { return true; })) {
    for (const RuntimeAddress address : {function.range.start - 1, function.range.end}) {
      const auto found = symbols.find(address);
      require(!found || (found->range.contains(address) && found->range != function.range));
    }
  }
}

}  // namespace

void fuzz(FuzzedDataProvider& input) {
  const std::string bytes = input.ConsumeRemainingBytesAsString();
  const Fd file = file_holding(bytes);
  const auto base = KernelSymbols::peek("_stext", file.proc_path()).value_or(RuntimeAddress{});
  check(KernelSymbols::load(file.proc_path()));
  const KernelSymbols core = KernelSymbols::load_core(file.proc_path());
  check(core);
  for (const std::string& packed : {core.pack("", base), bytes})
    check(KernelSymbols::unpack(packed, "", base));
}

}  // namespace opsample
