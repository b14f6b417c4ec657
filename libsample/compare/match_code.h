#pragma once

#include "libsample/compare/match_lines.h"

namespace opsample {

// Makes both sides point at the same images, functions and lines wherever they ran the same code,
// whichever builds they have. Those of the new side stay.
void match_code(Profile& old_side, Profile& new_side, LineMatcher& lines);

}  // namespace opsample
