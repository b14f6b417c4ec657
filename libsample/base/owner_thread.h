#pragma once

#include <cassert>
#include <thread>

namespace opsample {

// A member of a class that has no locks because only one thread uses it. The first thread to call
// check() is the owner, so the class may be constructed and destroyed on another.
class OwnerThread {
 public:
  void check() const {
    if (owner_ == std::thread::id()) owner_ = std::this_thread::get_id();
    assert(owner_ == std::this_thread::get_id());
  }

 private:
  mutable std::thread::id owner_;
};

}  // namespace opsample
