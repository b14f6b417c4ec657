#pragma once

#include <fuzzer/FuzzedDataProvider.h>
#include <sys/mman.h>

#include <cstdlib>

#include "libsample/base/error.h"
#include "libsample/base/file.h"

namespace opsample {

// Each target defines this. An Error is the right answer to bad input; any other exception, a
// sanitizer's finding or a failed require() is a fault.
void fuzz(FuzzedDataProvider& input);

inline void require(bool holds) {
  if (!holds) std::abort();
}

inline Fd file_holding(std::string_view bytes) {
  Fd file(::memfd_create("input", MFD_CLOEXEC));
  write_all(file.get(), bytes, "the input");
  return file;
}

}  // namespace opsample
