#pragma once

namespace opsample {

// Takes its orders from the control program at the other end of standard input, and records until
// it is told to stop. Returns the exit status.
int run_daemon();

}  // namespace opsample
