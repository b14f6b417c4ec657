#pragma once

#include <string_view>
#include <vector>

#include "libsample/elf/elf_file.h"

namespace opsample {

struct PltStub {
  Range<ElfAddress> range;
  std::string_view target;  // empty if the target is chosen by the resolver at `resolver`
  ElfAddress resolver{};
};

// The stubs of x86-64, i386 and arm64. Each is named by the slot that its code jumps through:
// linkers don't agree on the order of the stubs, or on their size.
std::vector<PltStub> read_plt(const ElfFile& elf);

}  // namespace opsample
