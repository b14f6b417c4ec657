#pragma once

#include <string>
#include <string_view>

namespace opsample {

// `level` is libdeflate's: 1 is the fastest, and 6 the usual.
std::string gzip(std::string_view bytes, int level);

}  // namespace opsample
