// The C library's allocation functions, which preloading replaces with these.

#include <malloc.h>

#include <cerrno>
#include <cstdlib>

#include "heap/next_allocator.h"

using opsample::heap::allocate;
using opsample::heap::NextAllocator;
using opsample::heap::note_free;
using opsample::heap::release;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

void* malloc(std::size_t size) noexcept {
  return allocate(size, [=](NextAllocator& next) { return next.malloc(size); });
}

// A product that overflows makes the call fail, and a failed call is not reported.
void* calloc(std::size_t count, std::size_t size) noexcept {
  return allocate(count * size, [=](NextAllocator& next) { return next.calloc(count, size); });
}

// It counts as a free and an allocation. If it fails, the block that stays is no longer followed.
void* realloc(void* block, std::size_t size) noexcept {
  note_free(block);
  return allocate(size, [=](NextAllocator& next) { return next.realloc(block, size); });
}

void* memalign(std::size_t alignment, std::size_t size) noexcept {
  return allocate(size, [=](NextAllocator& next) { return next.memalign(alignment, size); });
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return allocate(size, [=](NextAllocator& next) { return next.aligned_alloc(alignment, size); });
}

int posix_memalign(void** block, std::size_t alignment, std::size_t size) noexcept {
  int error = ENOMEM;
  allocate(size, [&](NextAllocator& next) {
    error = next.posix_memalign(block, alignment, size);
    return error == 0 ? *block : nullptr;
  });
  return error;
}

void* valloc(std::size_t size) noexcept {
  return allocate(size, [=](NextAllocator& next) { return next.valloc(size); });
}

void* pvalloc(std::size_t size) noexcept {
  return allocate(size, [=](NextAllocator& next) { return next.pvalloc(size); });
}

void free(void* block) noexcept { release(block); }

// C23's. Their other arguments are hints.
void free_sized(void* block, std::size_t) noexcept { free(block); }
void free_aligned_sized(void* block, std::size_t, std::size_t) noexcept { free(block); }
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
