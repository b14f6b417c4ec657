#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace opsample {

// For different names that have been shortened to the same text: a mark for each to put after it,
// such as " ‹Node›". It is the word at which the name parts from the one most like it, or else a
// number. Equal names get equal marks.
std::vector<std::string> distinguishing_marks(std::span<const std::string_view> names);

}  // namespace opsample
