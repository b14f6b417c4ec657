// settings.conf. Whatever is accepted must read back as it is written.

#include "libsample/control/settings.h"

#include "tests/fuzz/fuzzing.h"

namespace opsample {

void fuzz(FuzzedDataProvider& input) {
  const std::string text =
      Settings::from_text(input.ConsumeRemainingBytesAsString(), "the input").to_text();
  try {
    require(Settings::from_text(text, "what was written").to_text() == text);
  } catch (const Error&) {
    require(false);
  }
}

}  // namespace opsample
