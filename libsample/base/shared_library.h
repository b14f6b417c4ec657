#pragma once

#include <dlfcn.h>

namespace opsample {

// A library that is loaded only when it is needed, because it would slow every start. It stays
// loaded: not all of them clean up after themselves.
class SharedLibrary {
 public:
  explicit SharedLibrary(const char* name) : handle_(::dlopen(name, RTLD_LAZY)) {}

  explicit operator bool() const { return handle_ != nullptr; }

  template <class Signature>
  Signature* function(const char* name) const {
    return reinterpret_cast<Signature*>(::dlsym(handle_, name));
  }

 private:
  void* handle_;
};

}  // namespace opsample
