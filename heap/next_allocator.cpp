#include "heap/next_allocator.h"

#include <cerrno>

namespace opsample::heap {
namespace {

template <class Function>
void find_next(Function& function, const char* name) {
  function = reinterpret_cast<Function>(::dlsym(RTLD_NEXT, name));
}

}  // namespace

bool NextAllocator::find() {
  if (malloc != nullptr) return true;
  if (is_being_found_) return false;
  is_being_found_ = true;
  const int kept = errno;
  find_next(free, "free");
  find_next(calloc, "calloc");
  find_next(realloc, "realloc");
  find_next(memalign, "memalign");
  find_next(aligned_alloc, "aligned_alloc");
  find_next(posix_memalign, "posix_memalign");
  find_next(valloc, "valloc");
  find_next(pvalloc, "pvalloc");
  find_next(malloc, "malloc");
  errno = kept;
  return true;
}

void NextAllocator::find_and_free(void* block) {
  if (next_allocator().find()) next_allocator().free(block);
}

bool is_interposed(const char* name) {
  Dl_info own{};
  Dl_info found{};
  return ::dladdr(reinterpret_cast<void*>(&is_interposed), &own) != 0 &&
         ::dladdr(::dlsym(RTLD_DEFAULT, name), &found) != 0 && own.dli_fbase == found.dli_fbase;
}

}  // namespace opsample::heap
