#pragma once

// Says whom the programs on tracepoints are about.

#include <atomic>

#include "daemon/bpf/programs.h"

namespace opsample {

inline void set_followed_bit(const BpfMaps& maps, std::size_t number) {
  std::atomic_ref(maps.followed[number / 64]).fetch_or(1ULL << number % 64);
}

// With its threads, and the children that it has from now on.
inline void follow(const BpfMaps& maps, Pid process) {
  set_followed_bit(maps, static_cast<std::size_t>(raw(process)) % bpf::kMostPids);
}

inline void follow(const BpfMaps& maps, Tid thread) {
  set_followed_bit(maps, bpf::kMostPids + static_cast<std::size_t>(raw(thread)) % bpf::kMostPids);
}

}  // namespace opsample
