#pragma once

#include <vector>

#include "libsample/profile/profile.h"

namespace opsample {

// Images that are one program or library, in whichever builds. The first is from the new side, if
// that has any.
using ImageGroup = std::vector<CodeImage*>;

// Every image of both sides, each in one group.
std::vector<ImageGroup> match_images(Profile& old_side, Profile& new_side);

bool is_same_build(const CodeImage& a, const CodeImage& b);

}  // namespace opsample
