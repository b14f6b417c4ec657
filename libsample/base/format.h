#pragma once

// fmt::format, from the smallest header that has it. Nearly every file includes this one.

#include <fmt/core.h>
#if FMT_VERSION >= 110000
#include <fmt/format.h>
#endif
