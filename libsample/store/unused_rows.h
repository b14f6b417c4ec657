#pragma once

#include "libsample/store/id_set.h"
#include "libsample/store/rows.h"
#include "libsample/store/sqlite.h"

namespace opsample {

// Rows that no count needs any more. The daemon remembers the ids of stacks and frames, so these go
// in three steps: they are found, the daemon forgets them, and once all that it had counted before
// has been written, those that are still unused are removed.
struct UnusedRows {
  SliceId found_at{};
  IdSet<StackId> stacks;
  IdSet<FrameId> frames;
  IdSet<ThreadId> threads;
  IdSet<ProcessId> processes;
  IdSet<ImageId> images;
};

UnusedRows find_unused_rows(const Database& database, const LivingRows& living);
void remove_unused_rows(const Database& database, UnusedRows unused);

}  // namespace opsample
