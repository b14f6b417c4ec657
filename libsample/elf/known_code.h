#pragma once

#include <vector>

#include "libsample/elf/elf_file.h"
#include "libsample/elf/unwind_rule.h"

namespace opsample {

// Code that has no CFI, or none that is true, but whose frames are known.
struct KnownCode {
  Range<ElfAddress> range;
  UnwindRule rule;
  bool overrides_cfi = false;
};

// Linkers' stubs, signal returns, the roots of musl's stacks and of makecontext's, and V8's
// builtins.
std::vector<KnownCode> find_known_code(const ElfFile& elf, const Architecture& architecture);

}  // namespace opsample
