#include "daemon/track/address_space.h"

namespace opsample {

void AddressSpace::map(Mapping mapping) {
  const auto [start, end] = mapping.range;
  if (start >= end) return;
  // As with mmap(MAP_FIXED), an old mapping keeps only the parts that lie before and after the new
  // one.
  for (auto next = by_end_.upper_bound(start);
       next != by_end_.end() && next->second.range.start < end;) {
    Mapping& old = next->second;
    if (old.range.start < start) {
      by_end_.emplace(start, old).first->second.range.end = start;
    }
    if (old.range.end > end) {
      old.offset = old.offset + (end - old.range.start);
      old.range.start = end;
      break;
    }
    next = by_end_.erase(next);
  }
  if (mapping.image) by_end_.emplace(end, std::move(mapping));
}

}  // namespace opsample
