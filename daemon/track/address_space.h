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

  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& [end, mapping] : by_end_) visit(mapping);
  }
  // `replace` may change the image that it is given.
  template <class Replace>
  void replace_images(Replace replace) {
    for (auto& [end, mapping] : by_end_) replace(mapping.image);
  }

 private:
  std::map<RuntimeAddress, Mapping> by_end_;
};

}  // namespace opsample
