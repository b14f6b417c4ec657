#pragma once

#include <cstdint>
#include <string_view>

#include "libsample/base/types.h"

namespace opsample {

// `python -X perf` calls each function through a copy of one tiny trampoline, so that it has an
// address to name. On x86-64 some versions' keeps no frame pointer, and none has unwind rules. The
// copies fill arenas of anonymous memory, and adjacent arenas merge into one mapping.
class Trampolines {
 public:
  static constexpr std::uint64_t kArenaSize = 64 << 10;
  static constexpr std::uint64_t kTellingBytes = 1024;  // enough for two copies, however padded

  static bool may_fill(Range<RuntimeAddress> range) {
    return range.size() != 0 && range.size() % kArenaSize == 0;
  }
  // From the first bytes of the arena at this address.
  static Trampolines recognise(RuntimeAddress arena, std::string_view first_bytes);

  // False for all other code, and for trampolines that keep a frame pointer.
  explicit operator bool() const { return spacing_ != 0; }
  // The bytes between the stack pointer and the return address there: 0 or 8. Any byte of an
  // instruction stands for it.
  std::int32_t pushed_at(RuntimeAddress instruction) const;

  bool operator==(const Trampolines&) const = default;

 private:
  RuntimeAddress arena_{};     // the first, even if the mapping has since lost it
  std::uint16_t spacing_ = 0;  // from one copy to the next
  std::uint16_t landing_pad_ = 0;
};

}  // namespace opsample
