#pragma once

// Reading what the BPF programs write.

#include <atomic>
#include <optional>

#include "libsample/base/types.h"

namespace opsample {

// Of bpf_ktime_get_ns().
inline MonotonicTime time_at(std::uint64_t stamp) { return MonotonicTime(Nanoseconds(stamp)); }

// The reader's side of a seqlock: a program adds one to `sequence` before and after each change.
// Nothing if the entry changes during every try. Its sums only grow, so the next reading makes up
// for that.
template <class Entry>
std::optional<Entry> read_steadily(Entry& entry) {
  constexpr int kTries = 1000;
  const std::atomic_ref sequence(entry.sequence);
  for (int attempt = 0; attempt < kTries; ++attempt) {
    const auto before = sequence.load();
    const Entry copy = entry;
    // fetch_add(0), unlike a load, can't be reordered before the reads of the copy.
    if (before % 2 == 0 && sequence.fetch_add(0) == before) return copy;
  }
  return std::nullopt;
}

}  // namespace opsample
