#pragma once

#include <dlfcn.h>

#include <cstddef>

#include "heap/sampler.h"

namespace opsample::heap {

// The allocator that the program would have had without this library.
struct NextAllocator {
  void* (*malloc)(std::size_t) = nullptr;
  void* (*calloc)(std::size_t, std::size_t) = nullptr;
  void* (*realloc)(void*, std::size_t) = nullptr;
  void* (*memalign)(std::size_t, std::size_t) = nullptr;
  void* (*aligned_alloc)(std::size_t, std::size_t) = nullptr;
  int (*posix_memalign)(void**, std::size_t, std::size_t) = nullptr;
  void* (*valloc)(std::size_t) = nullptr;
  void* (*pvalloc)(std::size_t) = nullptr;
  void (*free)(void*) = find_and_free;

  // False while it is being looked for. dlsym allocates in older C libraries, and copes if it
  // can't.
  bool find();

 private:
  static void find_and_free(void* block);

  bool is_being_found_ = false;
};

[[gnu::always_inline]] inline NextAllocator& next_allocator() {
  static constinit NextAllocator next;
  return next;
}

// Whether the program's calls to this function come to this library.
bool is_interposed(const char* name);

template <class Call>
[[gnu::noinline]] void* allocate_and_sample(std::size_t size, Call call) {
  if (!next_allocator().find()) return nullptr;
  void* block = call(next_allocator());
  sample_allocation(block, size);
  return block;
}

// A thread's first call is never passed over, so the quick way can count on the allocator.
template <class Call>
[[gnu::always_inline]] inline void* allocate(std::size_t size, Call call) {
  return countdown().passes_over(size) ? call(next_allocator()) : allocate_and_sample(size, call);
}

[[gnu::always_inline]] inline void release(void* block) {
  note_free(block);
  next_allocator().free(block);
}

}  // namespace opsample::heap
