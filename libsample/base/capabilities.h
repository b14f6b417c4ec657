#pragma once

namespace opsample {

// The numbers of capabilities(7). Older kernel headers lack the last three.
enum class Capability : unsigned {
  kDacReadSearch = 2,
  kSysPtrace = 19,
  kSysAdmin = 21,
  kPerfmon = 38,
  kBpf = 39,
  kCheckpointRestore = 40,
};

// Whether it is in this thread's effective set.
bool holds(Capability capability);

}  // namespace opsample
