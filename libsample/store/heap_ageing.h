#pragma once

#include <functional>

#include "libsample/store/rows.h"
#include "libsample/store/sqlite.h"

namespace opsample {

// Brings the heap's tables in line with a slice that has replaced those up to `last`. A live block
// keeps its bytes and its stack at every detail, and for as long as its process runs.
// `stand_in_for` gives the thread that an exited one is folded into.
void age_heap(const Database& database, const SliceRow& merged, SliceId last,
              const std::function<ThreadId(ThreadId)>& stand_in_for);

}  // namespace opsample
