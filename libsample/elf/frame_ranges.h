#pragma once

#include <vector>

#include "libsample/elf/elf_file.h"

namespace opsample {

// The extents of the functions that `.eh_frame` describes, sorted. Stripping leaves these.
std::vector<Range<ElfAddress>> frame_ranges(const ElfFile& elf);

}  // namespace opsample
