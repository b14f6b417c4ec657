#pragma once

#include <span>
#include <string>
#include <vector>

#include "libsample/symbols/image_locator.h"
#include "libsample/symbols/source_location.h"

namespace opsample {

struct SourceInfo {
  std::vector<InlineChain> chains;  // for each address; empty where the DWARF says nothing
  std::string problem;              // what is damaged or missing, and its cure
};

// The lines and inline chains of sorted addresses. The image must have DWARF. Damage costs the
// units that it touches, and is never thrown.
SourceInfo read_source_info(const LocatedImage& image, std::span<const ElfAddress> addresses,
                            StringPool& strings);

}  // namespace opsample
