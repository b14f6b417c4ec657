#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "libsample/elf/elf_file.h"

namespace opsample {

// The extents of the functions that `.eh_frame` describes, sorted. Stripping leaves these,
// even if it takes the section headers.
std::vector<Range<ElfAddress>> frame_ranges(const ElfFile& elf);

// The one of the sorted ranges that holds the address.
template <Address T>
std::optional<Range<T>> range_at(const std::vector<Range<T>>& sorted, T address) {
  const auto next = std::ranges::upper_bound(sorted, address, {}, &Range<T>::start);
  if (next == sorted.begin() || !(next - 1)->contains(address)) return std::nullopt;
  return *(next - 1);
}

}  // namespace opsample
