#include "heap/stack_copy.h"

#include <pthread.h>
#include <sys/auxv.h>
#include <sys/uio.h>

#include <algorithm>
#include <cstring>

namespace opsample::heap {

// Finds the top of the stack without a system call. A pthread's control block is at the top of its
// stack, and the AT_RANDOM bytes are near the top of the main thread's. A difference wraps around
// if that address is below `pointer`, so the minimum ignores it. On the stack of a coroutine or a
// signal handler, only the fixed limit may apply.
std::size_t stack_depth_from(std::uint64_t pointer) {
  const std::uint64_t to_control_block = ::pthread_self() - pointer;
  const std::uint64_t to_random_bytes = ::getauxval(AT_RANDOM) - pointer;
  return std::min({to_control_block, to_random_bytes, std::uint64_t{kLargestStackCopy}}) / 8 * 8;
}

std::size_t copy_stack(std::int64_t tid, std::uint64_t pointer, std::span<char> into) {
  constexpr std::uint64_t kSmallestPage = 4096;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const iovec from{reinterpret_cast<void*>(pointer), into.size()};
  const iovec to{into.data(), into.size()};
  // The kernel stops at the first page that is not mapped, where memcpy would crash.
  const ssize_t copied = ::process_vm_readv(static_cast<pid_t>(tid), &to, 1, &from, 1, 0);
  if (copied > 0) return static_cast<std::size_t>(copied) / 8 * 8;
  const std::size_t safe = std::min(into.size(), kSmallestPage - pointer % kSmallestPage);
  std::memcpy(into.data(), from.iov_base, safe);
  return safe;
}

}  // namespace opsample::heap
