#pragma once

#include <map>

#include "daemon/images/image.h"

namespace opsample {

// The executable mappings of a process, or of the kernel.
class AddressSpace {
 public:
  // The mapping replaces whatever it overlaps. One without an image only removes.
  void map(Mapping mapping);
  void clear() { by_end_.clear(); }

  const Mapping* find(RuntimeAddress address) const {
    const auto found = by_end_.upper_bound(address);
    return found != by_end_.end() && found->second.range.start <= address ? &found->second
                                                                          : nullptr;
  }

 private:
  std::map<RuntimeAddress, Mapping> by_end_;
};

}  // namespace opsample
