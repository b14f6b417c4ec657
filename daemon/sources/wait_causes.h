#pragma once

#include <span>

#include "daemon/images/kernel_symbols.h"
#include "daemon/sources/records.h"

namespace opsample {

// What a thread waits for in a kernel function of this name; nothing if the name doesn't tell.
std::optional<ThreadState> cause_by_name(std::string_view function);

// Tells why a thread has blocked from its kernel stack.
class WaitCauses {
 public:
  // Without symbols, every cause is unknown.
  explicit WaitCauses(const KernelSymbols* symbols);

  // The innermost function that tells decides: a lock within a file system is a lock.
  ThreadState cause_of(std::span<const RuntimeAddress> kernel_stack) const;
  // A BPF program's stack starts with its own frames. A wait's starts in the scheduler.
  void drop_tracing_frames(Sample& sample) const;

 private:
  Range<RuntimeAddress> scheduler_;
  std::vector<Range<RuntimeAddress>> ranges_;
  std::vector<ThreadState> causes_;
};

}  // namespace opsample
