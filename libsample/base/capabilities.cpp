#include "libsample/base/capabilities.h"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "libsample/base/types.h"

namespace opsample {

bool holds(Capability capability) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  ::syscall(SYS_capget, &header, sets.data());
  return (sets.at(raw(capability) / 32).effective >> raw(capability) % 32 & 1) != 0;
}

}  // namespace opsample
