#pragma once

namespace opsample {

// Profiles a workload whose answer is known, and prints a line for each thing that it checks.
// Returns the exit status: 1 if a result is wrong. What the machine doesn't permit is skipped.
int run_self_test();

}  // namespace opsample
