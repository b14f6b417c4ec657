// Takes the place of programs.cpp in a build without clang or libbpf.

#include "daemon/bpf/programs.h"
#include "libsample/base/error.h"

namespace opsample {

std::unique_ptr<BpfPrograms> BpfPrograms::load(BpfParts /*parts*/) {
  throw Error(
      "this build has no BPF programs; on x86-64 or arm64, build it with clang and libbpf 1.0 or "
      "later, or use the release tarball");
}

}  // namespace opsample
