#include "libsample/symbols/go_source.h"

namespace opsample {

InlineChain go_inline_chain(const GoTable& table, ElfAddress address) {
  InlineChain chain;
  const auto function = table.function_at(address);
  if (!function) return chain;
  for (const GoTable::SourcePlace& place : table.source_at(*function, address)) {
    chain.push_back(
        {place.function,
         {place.file, place.line},
         place.first_line == 0 ? SourceLine{} : SourceLine{place.file, place.first_line}});
  }
  if (chain.empty() || chain.front().position.file.empty()) return {};
  // Older tables lack first lines, but a function's first instruction belongs to that line.
  if (!chain.back().declared.is_known()) {
    const GoTable::SourcePlace entry = table.source_at(*function, function->range.start).back();
    chain.back().declared = {entry.file, entry.line};
  }
  return chain;
}

}  // namespace opsample
