// Each way to allocate, argv[1] times, from a function of its own. Every tenth block is kept.
#include <malloc.h>

#include <cstdlib>
#include <initializer_list>
#include <new>

struct alignas(128) Wide {
  char bytes[256];
};
struct Plain {
  char bytes[72];
};

static void* volatile sink;
static volatile std::size_t nothing = 0;

#define WAY(name, allocation, release)                        \
  extern "C" __attribute__((noinline)) void name(int times) { \
    for (int i = 0; i < times; i++) {                         \
      auto* block = allocation;                               \
      sink = block;                                           \
      if (i % 10 != 0) release;                               \
    }                                                         \
  }

__attribute__((always_inline)) inline void* aligned() {
  void* block = nullptr;
  return posix_memalign(&block, 64, 500) == 0 ? block : nullptr;
}

WAY(by_malloc, malloc(100), free(block))
WAY(by_empty_malloc, malloc(nothing), free(block))
WAY(by_calloc, calloc(20, 10), free(block))
WAY(by_realloc, realloc(sink = malloc(50), 250), free(block))
WAY(by_reallocarray, reallocarray(nullptr, 7, 11), free(block))
WAY(by_memalign, memalign(32, 300), free(block))
WAY(by_aligned_alloc, aligned_alloc(64, 448), free(block))
WAY(by_posix_memalign, aligned(), free(block))
WAY(by_valloc, valloc(600), free(block))
WAY(by_new, new Plain, delete block)
WAY(by_new_array, new char[700], delete[] block)
WAY(by_nothrow_new, new(std::nothrow) Plain, delete block)
WAY(by_aligned_new, new Wide, delete block)
WAY(by_aligned_new_array, new Wide[3], delete[] block)

int main(int, char** argv) {
  for (const auto way : {by_malloc, by_empty_malloc, by_calloc, by_realloc, by_reallocarray,
                         by_memalign, by_aligned_alloc, by_posix_memalign, by_valloc, by_new,
                         by_new_array, by_nothrow_new, by_aligned_new, by_aligned_new_array})
    way(atoi(argv[1]));
}
