#include "tests/fuzz/fuzzing.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  FuzzedDataProvider input(data, size);
  try {
    opsample::fuzz(input);
  } catch (const opsample::Error&) {
    // A refusal.
  }
  return 0;
}
