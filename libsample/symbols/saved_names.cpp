#include "libsample/symbols/saved_names.h"

#include <algorithm>

namespace opsample {

SavedNames::SavedNames(std::vector<SymbolRow> symbols) : symbols_(std::move(symbols)) {
  std::ranges::stable_sort(symbols_, {}, &SymbolRow::offset);
  for (const SymbolRow& symbol : symbols_) {
    reach_.push_back(
        std::max(reach_.empty() ? FileOffset{} : reach_.back(), symbol.offset + symbol.size));
  }
}

SavedNames::Match SavedNames::find(FileOffset offset) const {
  Match match;
  auto count = static_cast<std::size_t>(
      std::ranges::upper_bound(symbols_, offset, {}, &SymbolRow::offset) - symbols_.begin());
  for (; count > 0 && reach_[count - 1] > offset; --count) {
    const SymbolRow& symbol = symbols_[count - 1];
    if (offset - symbol.offset >= symbol.size) continue;
    if (match.symbol != nullptr && match.symbol->name != symbol.name) return {nullptr, true};
    match.symbol = &symbol;
  }
  return match;
}

}  // namespace opsample
