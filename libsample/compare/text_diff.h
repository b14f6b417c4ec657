#pragma once

#include <cstdint>
#include <vector>

#include "libsample/annotate/source_files.h"

namespace opsample {

// For each line of `before`, by its number, that line's number in `after`; 0 if it is gone. Lines
// are followed where they have been moved or indented, and an edited one is matched with what has
// taken its place.
std::vector<std::uint32_t> follow_lines(const SourceText& before, const SourceText& after);

}  // namespace opsample
