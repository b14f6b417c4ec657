#pragma once

#include <absl/container/flat_hash_set.h>

#include "libsample/store/rows.h"
#include "libsample/store/sqlite.h"

namespace opsample {

// Rows that no count needs any more. The daemon remembers the ids of stacks and frames, so these go
// in three steps: they are found, the daemon forgets them, and once all that it had counted before
// has been written, those that are still unused are removed.
struct UnusedRows {
  SliceId found_at{};
  absl::flat_hash_set<StackId> stacks;
  absl::flat_hash_set<FrameId> frames;
  absl::flat_hash_set<ThreadId> threads;
  absl::flat_hash_set<ProcessId> processes;
  absl::flat_hash_set<ImageId> images;
};

UnusedRows find_unused_rows(const Database& database, const LivingRows& living);
void remove_unused_rows(const Database& database, UnusedRows unused);

}  // namespace opsample
