#pragma once

#include <compare>
#include <cstdint>
#include <vector>

namespace opsample {

// Registers go by their DWARF numbers. On arm64, 32 stands for the program counter.
using Register = std::uint8_t;
using RegisterSet = std::uint64_t;
inline constexpr Register kRegisterCount = 33;

constexpr RegisterSet bit_of(Register number) { return RegisterSet{1} << number; }

// What unwinding needs to know of an instruction set.
struct Architecture {
  std::uint16_t elf_machine;
  std::uint8_t word_size;
  Register stack_pointer;
  Register frame_pointer;
  Register program_counter;
  Register return_address;  // the column that CFI keeps it in
  RegisterSet callee_saved;
};

inline constexpr Architecture kAmd64{62, 8, 7, 6, 16, 16, 0xf048};         // rbx, rbp, r12 to r15
inline constexpr Architecture kI386{3, 4, 4, 5, 8, 8, 0xe8};               // ebx, ebp, esi, edi
inline constexpr Architecture kArm64{183, 8, 31, 29, 32, 30, 0x3ff80000};  // x19 to x29

struct Operation {
  std::uint8_t code = 0;
  std::uint64_t first = 0;
  std::uint64_t second = 0;

  auto operator<=>(const Operation&) const = default;
};
using Expression = std::vector<Operation>;

// How to get from the registers at one instruction to those of its caller. Most rules are a few
// offsets from the canonical frame address (CFA).
struct UnwindRule {
  struct Saved {
    Register number;
    std::int32_t offset;  // of its slot, from the CFA

    auto operator<=>(const Saved&) const = default;
  };
  struct Computed {
    Register number;
    Expression location;

    auto operator<=>(const Computed&) const = default;
  };

  Register cfa_register = 0;
  std::int32_t cfa_offset = 0;
  Expression cfa_expression{};  // in place of the two above, if there is one
  Register return_address = 0;
  bool is_outermost = false;
  bool is_signal_frame = false;  // its caller was interrupted, and has not made a call
  std::vector<Saved> saved{};
  std::vector<Computed> computed{};

  auto operator<=>(const UnwindRule&) const = default;
};

}  // namespace opsample
