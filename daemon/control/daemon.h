#pragma once

namespace opsample {

// Takes its orders from the control program at the other end of standard input, and records until
// it is told to stop. Returns the exit status.
int run_daemon();

// Prints whether the BPF programs load, and if not why, for `opctl --check`.
int check_bpf();

}  // namespace opsample
