#pragma once

#include "libsample/cli/options.h"

namespace opsample {

inline constexpr int kExitFailure = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitSlower = 3;  // for --fail-above

// The edge of every program: parses the command line, answers --help and --version, runs `body`,
// and turns an error into a message and an exit status.
int run_program(int argc, char** argv, Syntax syntax, int (*body)(const Arguments&));

// Why one of these programs failed, from what it wrote to its standard error.
std::string failure_in(std::string_view errors);

}  // namespace opsample
