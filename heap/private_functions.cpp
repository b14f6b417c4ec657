// jemalloc's and tcmalloc's own ways to free a block. Without these, one that came from malloc
// would pass for a leak. They go to their own allocator, which need not be the one behind malloc.

#include <link.h>

#include <array>
#include <atomic>
#include <climits>
#include <cstdlib>
#include <cstring>

#include "heap/next_allocator.h"
#include "heap/own_work.h"

namespace opsample::heap {
namespace {

struct LoadedLibrary {
  std::size_t to_skip = 0;
  std::array<char, PATH_MAX> path{};
};

int copy_path(dl_phdr_info* library, std::size_t /*size*/, void* data) {
  auto& wanted = *static_cast<LoadedLibrary*>(data);
  if (wanted.to_skip-- > 0) return 0;
  std::strncpy(wanted.path.data(), library->dlpi_name, wanted.path.size() - 1);
  return 1;
}

// A plugin may have brought an allocator that the rest of the program doesn't see.
void* find_in_any_library(const char* name, const void* own) {
  if (void* next = ::dlsym(RTLD_NEXT, name)) return next;
  for (std::size_t index = 1;; ++index) {
    LoadedLibrary library{index};
    if (::dl_iterate_phdr(copy_path, &library) == 0) return nullptr;
    void* handle = ::dlopen(library.path.data(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    // The handle stays open, so that the function does too.
    if (void* found = ::dlsym(handle, name); found != nullptr && found != own) return found;
    ::dlclose(handle);
  }
}

// `otherwise` is for programs that call such a function whenever it exists.
template <auto kOwn, class... More>
auto forward(const char* name, decltype(kOwn) otherwise, void* block, More... more) {
  static constinit std::atomic<decltype(kOwn)> next = nullptr;
  note_free(block);
  if (next == nullptr) {
    const OwnWork own;
    void* found = find_in_any_library(name, reinterpret_cast<void*>(kOwn));
    next = found != nullptr ? reinterpret_cast<decltype(kOwn)>(found) : otherwise;
  }
  return next.load()(block, more...);
}

constexpr auto kFree = [](void* block, auto...) noexcept { std::free(block); };
constexpr auto kRealloc = [](void* block, std::size_t size, auto...) noexcept {
  return std::realloc(block, size);
};

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void dallocx(void* block, int flags) noexcept { forward<dallocx>("dallocx", kFree, block, flags); }
void sdallocx(void* block, std::size_t size, int flags) noexcept {
  forward<sdallocx>("sdallocx", kFree, block, size, flags);
}
void* rallocx(void* block, std::size_t size, int flags) noexcept {
  return forward<rallocx>("rallocx", kRealloc, block, size, flags);
}
void tc_free(void* block) noexcept { forward<tc_free>("tc_free", kFree, block); }
void tc_free_sized(void* block, std::size_t size) noexcept {
  forward<tc_free_sized>("tc_free_sized", kFree, block, size);
}
void* tc_realloc(void* block, std::size_t size) noexcept {
  return forward<tc_realloc>("tc_realloc", kRealloc, block, size);
}
}
#pragma GCC visibility pop

}  // namespace opsample::heap
