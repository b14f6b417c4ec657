#pragma once

// Decides which allocations are reported. malloc has no argument to carry a context in, so this
// library's state is static. All of it is ready before any constructor has run.

#include <cstddef>
#include <cstdint>

#include "heap/sampled_blocks.h"

namespace opsample::heap {

// Samples are a Poisson process over the bytes that a thread allocates: it counts down a random
// number of bytes, and the call that crosses zero is sampled. Each call counts as one byte more
// than it asks for, so that malloc(0) can be sampled too.
struct Countdown {
  std::uint64_t left = 0;      // 0 at first, which sends the first call down the slow path
  std::uint64_t distance = 0;  // the mean that `left` was drawn with
  std::uint64_t random = 0;
  bool is_own_work = false;  // the library itself is allocating

  [[gnu::always_inline]] bool passes_over(std::size_t size) {
    if (__builtin_expect(size >= left, 0)) return false;
    left -= size + 1;
    return true;
  }
};

[[gnu::always_inline]] inline Countdown& countdown() {
  // With any other model, the first use in a thread may call malloc.
  [[gnu::tls_model("initial-exec")]] static constinit thread_local Countdown of_this_thread;
  return of_this_thread;
}

[[gnu::always_inline]] inline SampledBlocks& sampled_blocks() {
  static constinit SampledBlocks blocks;
  return blocks;
}

// Tells the daemon that this process has the library, even if it never allocates.
void announce_process();

// For a call that the countdown did not pass over. `block` is null if it failed.
void sample_allocation(const void* block, std::size_t size);

void report_free(const void* block);
// Call it before the block is freed: afterwards another thread may have been given its address.
[[gnu::always_inline]] inline void note_free(const void* block) {
  if (__builtin_expect(sampled_blocks().has(block), 0)) report_free(block);
}

}  // namespace opsample::heap
