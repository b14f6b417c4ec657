// Replaces only the plain new and delete, with a header that the other forms must not bypass.
#include <cstdlib>
#include <new>

__attribute__((noinline)) void* operator new(std::size_t size) {
  return static_cast<char*>(std::malloc(size + 16)) + 16;
}
__attribute__((noinline)) void operator delete(void* block) noexcept {
  if (block != nullptr) std::free(static_cast<char*>(block) - 16);
}
