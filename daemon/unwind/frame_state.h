#pragma once

#include <array>
#include <cstring>
#include <optional>
#include <string_view>

#include "libsample/elf/unwind_rule.h"

namespace opsample {

// The copy of a user stack that came with a sample.
struct StackMemory {
  std::uint64_t start = 0;
  std::string_view bytes;
  std::uint8_t word_size = 8;
  // Where the frame pointers lead to another stack, that may have been copied too.
  std::uint64_t other_start = 0;
  std::string_view other_bytes{};

  std::optional<std::uint64_t> word_at(std::uint64_t address) const {
    const bool is_in_first = address - start < bytes.size();
    const std::string_view copy = is_in_first ? bytes : other_bytes;
    const std::uint64_t offset = address - (is_in_first ? start : other_start);
    if (offset > copy.size() || copy.size() - offset < word_size) return std::nullopt;
    std::uint64_t word = 0;  // all three architectures are little-endian
    word_size == 8 ? std::memcpy(&word, &copy[offset], 8) : std::memcpy(&word, &copy[offset], 4);
    return word;
  }
};

// One frame's registers, by DWARF number. Each may be unknown, since a step to the caller recovers
// only some of them.
class Registers {
 public:
  std::optional<std::uint64_t> get(std::uint64_t number) const {
    if (number >= kRegisterCount || (known_ & bit_of(static_cast<Register>(number))) == 0)
      return std::nullopt;
    return values_[number];
  }
  void set(Register number, std::optional<std::uint64_t> value) {
    values_[number] = value.value_or(0);
    known_ = value ? known_ | bit_of(number) : known_ & ~bit_of(number);
  }
  void keep_only(RegisterSet registers) { known_ &= registers; }

 private:
  std::array<std::uint64_t, kRegisterCount> values_{};
  RegisterSet known_ = 0;
};

// Runs a DWARF expression. Nothing if it needs what is not known, or uses an operation that CFI
// has no use for; there are no branches, so it always ends.
std::optional<std::uint64_t> evaluate(const Expression& expression, const Registers& registers,
                                      const StackMemory& stack, std::uint64_t cfa);

enum class Step { kDone, kPastTheCopy, kImpossible };

// Turns a frame's registers into its caller's. It finds the CFA (canonical frame address: the stack
// pointer before the call), and reloads the saved registers from their offsets to that. On arm64
// the new program counter may still carry a pointer authentication signature.
Step step_out(const UnwindRule& rule, const Architecture& architecture, const StackMemory& stack,
              Registers& registers);

}  // namespace opsample
