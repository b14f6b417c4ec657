#pragma once

#include <vector>

#include "libsample/store/session_reader.h"

namespace opsample {

// The numbers of live blocks have no event of their own in a session. This stands for one.
inline EventId blocks_of(EventId live_bytes) { return EventId{-raw(live_bytes)}; }

enum class LevelForm {
  kAtTheEnd,  // what there is, each part in the slice that it was allocated in
  kChanges,   // each in its own slice; negative costs wrap around, so that sums come out right
};

// The live heap and the peak as of the end of slice `last`, as counts in the order of their slices.
// Each has a twin for blocks_of() its event.
std::vector<CountRow> read_heap_levels(const SessionReader& session, SliceId last, LevelForm form);

}  // namespace opsample
