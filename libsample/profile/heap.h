#pragma once

#include <optional>

#include "libsample/profile/profile.h"

namespace opsample {

inline constexpr std::string_view kNoHeap =
    "the session has no heap events; record with `operf --heap COMMAND`";
inline constexpr std::string_view kNoAllocations =
    "no allocations were recorded: --heap has no effect on a program that is static, setuid or in "
    "Go, or has its own malloc linked in; one that allocates little needs --heap=1";

bool has_heap(const Profile& profile);

// Moves each allocation to the code that called the allocator. The profile must be named.
void charge_allocators_callers(Profile& profile);

// How far off an estimate of a heap event may be, 19 times in 20. It is 0 if every allocation was
// recorded. docs/memory.md has the method.
double heap_error(const EventRow& event, Cost cost);

}  // namespace opsample
