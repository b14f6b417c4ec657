#pragma once

// Which images are interpreters and virtual machines.

#include <optional>
#include <string_view>

#include "libsample/profile/profile.h"

namespace opsample {

// CPython's function that runs bytecode.
inline constexpr std::string_view kEvaluationLoop = "_PyEval_EvalFrameDefault";

// The language that the program or library at this path runs, if it has its usual name.
std::optional<Language> runtime_by_name(std::string_view path);

// Gives the images of a named profile their `role`. A runtime may be stripped, renamed or linked
// into another program, so it is also known by its place in the stacks.
void find_runtimes(Profile& profile);

}  // namespace opsample
