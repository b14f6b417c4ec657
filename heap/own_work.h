#pragma once

#include <dlfcn.h>

#include <cerrno>

#include "heap/sampler.h"

namespace opsample::heap {

// The library's own lookups allocate, and leave an error for the program's next dlerror().
class OwnWork {
 public:
  OwnWork() { countdown().is_own_work = true; }
  OwnWork(const OwnWork&) = delete;
  OwnWork& operator=(const OwnWork&) = delete;
  ~OwnWork() {
    while (::dlerror() != nullptr) continue;
    countdown().is_own_work = false;
    errno = kept_;
  }

 private:
  int kept_ = errno;
};

}  // namespace opsample::heap
