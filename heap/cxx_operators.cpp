// new and delete. jemalloc and tcmalloc have their own, which never call malloc.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <new>

#include "heap/next_allocator.h"
#include "heap/own_work.h"

namespace opsample::heap {
namespace {

// Each is followed by its form for arrays.
enum Form : std::size_t {
  kNew = 0,
  kNewNothrow = 2,
  kNewAligned = 4,
  kNewAlignedNothrow = 6,
  kDelete = 8,
  kDeleteNothrow = 10,
  kDeleteSized = 12,
  kDeleteAligned = 14,
  kDeleteAlignedNothrow = 16,
  kDeleteSizedAligned = 18,
};
constexpr std::size_t kArray = 1;

constexpr std::array kMangledNames{
    "_Znwm",
    "_Znam",
    "_ZnwmRKSt9nothrow_t",
    "_ZnamRKSt9nothrow_t",
    "_ZnwmSt11align_val_t",
    "_ZnamSt11align_val_t",
    "_ZnwmSt11align_val_tRKSt9nothrow_t",
    "_ZnamSt11align_val_tRKSt9nothrow_t",
    "_ZdlPv",
    "_ZdaPv",
    "_ZdlPvRKSt9nothrow_t",
    "_ZdaPvRKSt9nothrow_t",
    "_ZdlPvm",
    "_ZdaPvm",
    "_ZdlPvSt11align_val_t",
    "_ZdaPvSt11align_val_t",
    "_ZdlPvSt11align_val_tRKSt9nothrow_t",
    "_ZdaPvSt11align_val_tRKSt9nothrow_t",
    "_ZdlPvmSt11align_val_t",
    "_ZdaPvmSt11align_val_t",
};

enum class Route {
  kUnknown,
  kMalloc,  // new and delete are known to be malloc and free by other names
  kNext,    // the program or a library has its own; they are seen only if they call malloc
};

struct Operators {
  Route route = Route::kUnknown;
  std::array<void*, kMangledNames.size()> next{};
};

[[gnu::always_inline]] inline Operators& operators() {
  static constinit Operators known;
  return known;
}

bool is_malloc_by_another_name(const void* next_new) {
  Dl_info of_new{};
  Dl_info of_malloc{};
  return ::dladdr(next_new, &of_new) != 0 &&
         (std::strstr(of_new.dli_fname, "libstdc++.") != nullptr ||
          std::strstr(of_new.dli_fname, "libc++") != nullptr ||
          (::dladdr(reinterpret_cast<void*>(next_allocator().malloc), &of_malloc) != 0 &&
           of_new.dli_fbase == of_malloc.dli_fbase));
}

[[gnu::noinline]] Route find_route() {
  Operators& known = operators();
  if (known.route != Route::kUnknown) return known.route;
  next_allocator().find();
  const OwnWork own;
  // A C program has no next one, though it may load C++ code later.
  if (::dlsym(RTLD_NEXT, kMangledNames[kNew]) == nullptr) return known.route = Route::kMalloc;
  std::ranges::transform(kMangledNames, known.next.begin(),
                         [](const char* name) { return ::dlsym(RTLD_NEXT, name); });
  const bool is_plain = is_malloc_by_another_name(known.next[kNew]) && is_interposed("malloc") &&
                        std::ranges::all_of(kMangledNames, is_interposed);
  return known.route = is_plain ? Route::kMalloc : Route::kNext;
}

[[gnu::always_inline]] inline bool goes_to_malloc() {
  return __builtin_expect(operators().route == Route::kMalloc, 1) || find_route() == Route::kMalloc;
}

// Only a C++ runtime can call the new-handler and throw.
[[gnu::noinline]] void* next_operator(std::size_t form) {
  if (void* known = operators().next[form]) return known;
  const OwnWork own;
  void* runtime = ::dlopen("libc++.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (runtime == nullptr) runtime = ::dlopen("libstdc++.so.6", RTLD_NOW);
  void* found = runtime != nullptr ? ::dlsym(runtime, kMangledNames[form]) : nullptr;
  if (found == nullptr) std::abort();
  return found;
}

template <class... Rest>
[[gnu::always_inline]] inline void* make(std::size_t form, std::size_t alignment, std::size_t size,
                                         Rest... rest) {
  if (goes_to_malloc()) {
    void* block = allocate(size, [=](NextAllocator& next) {
      return alignment == 0 ? next.malloc(size) : next.memalign(alignment, size);
    });
    if (__builtin_expect(block != nullptr, 1)) return block;
  }
  return reinterpret_cast<void* (*)(std::size_t, Rest...)>(next_operator(form))(size, rest...);
}

template <class... Rest>
[[gnu::always_inline]] inline void destroy(std::size_t form, void* block, Rest... rest) {
  if (goes_to_malloc()) return release(block);
  reinterpret_cast<void (*)(void*, Rest...)>(next_operator(form))(block, rest...);
}

// Lookups take the loader's lock, so they are done while there is only one thread.
[[gnu::constructor]] void begin() {
  find_route();
  if (is_interposed("malloc")) announce_process();
}

}  // namespace
}  // namespace opsample::heap

using namespace opsample::heap;
using Alignment = std::align_val_t;
using Nothrow = const std::nothrow_t&;
using std::size_t;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)

void* operator new(size_t size) { return make(kNew, 0, size); }
void* operator new[](size_t size) { return make(kNew + kArray, 0, size); }
void* operator new(size_t size, Nothrow tag) noexcept { return make(kNewNothrow, 0, size, &tag); }
void* operator new[](size_t size, Nothrow tag) noexcept {
  return make(kNewNothrow + kArray, 0, size, &tag);
}
void* operator new(size_t size, Alignment to) {
  return make(kNewAligned, static_cast<size_t>(to), size, to);
}
void* operator new[](size_t size, Alignment to) {
  return make(kNewAligned + kArray, static_cast<size_t>(to), size, to);
}
void* operator new(size_t size, Alignment to, Nothrow tag) noexcept {
  return make(kNewAlignedNothrow, static_cast<size_t>(to), size, to, &tag);
}
void* operator new[](size_t size, Alignment to, Nothrow tag) noexcept {
  return make(kNewAlignedNothrow + kArray, static_cast<size_t>(to), size, to, &tag);
}

void operator delete(void* block) noexcept { destroy(kDelete, block); }
void operator delete[](void* block) noexcept { destroy(kDelete + kArray, block); }
void operator delete(void* block, Nothrow tag) noexcept { destroy(kDeleteNothrow, block, &tag); }
void operator delete[](void* block, Nothrow tag) noexcept {
  destroy(kDeleteNothrow + kArray, block, &tag);
}
void operator delete(void* block, size_t size) noexcept { destroy(kDeleteSized, block, size); }
void operator delete[](void* block, size_t size) noexcept {
  destroy(kDeleteSized + kArray, block, size);
}
void operator delete(void* block, Alignment to) noexcept { destroy(kDeleteAligned, block, to); }
void operator delete[](void* block, Alignment to) noexcept {
  destroy(kDeleteAligned + kArray, block, to);
}
void operator delete(void* block, Alignment to, Nothrow tag) noexcept {
  destroy(kDeleteAlignedNothrow, block, to, &tag);
}
void operator delete[](void* block, Alignment to, Nothrow tag) noexcept {
  destroy(kDeleteAlignedNothrow + kArray, block, to, &tag);
}
void operator delete(void* block, size_t size, Alignment to) noexcept {
  destroy(kDeleteSizedAligned, block, size, to);
}
void operator delete[](void* block, size_t size, Alignment to) noexcept {
  destroy(kDeleteSizedAligned + kArray, block, size, to);
}

#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
