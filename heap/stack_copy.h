#pragma once

#include <span>

#include "libsample/control/heap_protocol.h"

namespace opsample::heap {

// The calling function's. They describe its frame for as long as it has not returned.
[[gnu::always_inline]] inline void read_registers(RegisterValues& values) {
#if defined(__x86_64__)
  asm volatile(
      "mov %%rbx, 0(%1)\n mov %%rbp, 8(%1)\n mov %%rsp, 16(%1)\n"
      "lea 0(%%rip), %%rax\n mov %%rax, 24(%1)\n"
      "mov %%r12, 32(%1)\n mov %%r13, 40(%1)\n mov %%r14, 48(%1)\n mov %%r15, 56(%1)"
      : "=m"(values)
      : "r"(values.data())
      : "rax");
#else
  asm volatile(
      "stp x19, x20, [%1, 0]\n stp x21, x22, [%1, 16]\n stp x23, x24, [%1, 32]\n"
      "stp x25, x26, [%1, 48]\n stp x27, x28, [%1, 64]\n stp x29, x30, [%1, 80]\n"
      "mov x16, sp\n adr x17, .\n stp x16, x17, [%1, 96]"
      : "=m"(values)
      : "r"(values.data())
      : "x16", "x17");
#endif
}

// How much of this thread's stack above `pointer` is worth copying.
std::size_t stack_depth_from(std::uint64_t pointer);

// Copies as much as is mapped there, and returns how much that was.
std::size_t copy_stack(std::int64_t tid, std::uint64_t pointer, std::span<char> into);

}  // namespace opsample::heap
