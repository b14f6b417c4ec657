#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <vector>

#include "libsample/base/types.h"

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

struct DwarfOperation {
  std::uint8_t code = 0;
  std::uint64_t first = 0;
  std::uint64_t second = 0;

  auto operator<=>(const DwarfOperation&) const = default;
};
using Expression = std::vector<DwarfOperation>;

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

  // What no CFI says, but is known of some code.
  bool is_entered_by_return = false;  // its first byte is a return address that no call pushed
  bool keeps_frame_pointer = false;   // although the CFA is counted from the stack pointer
  // The frame's size is not known. On arm64 the caller's stack pointer then isn't either.
  bool is_by_frame_pointer = false;
  bool switches_stacks = false;  // its caller's frame may be on another stack
  bool skips_caller = false;     // it has no frame, so the frame pointer is its caller's

  auto operator<=>(const UnwindRule&) const = default;
};

// Where the rule says that a register is saved, from the CFA.
std::optional<std::int32_t> slot_of(const UnwindRule& rule, Register number);
// Whether the frame pointer points at this frame's own record of its caller.
bool keeps_frame_pointer(const UnwindRule& rule, const Architecture& architecture);

// For code whose frame pointer points at the caller's, with the return address above that.
UnwindRule frame_pointer_rule(const Architecture& architecture);
// For code that has saved no register, and has moved the stack pointer by `pushed` bytes.
UnwindRule frameless_rule(const Architecture& architecture, std::int32_t pushed = 0);
// For the code that a signal handler returns to. i386 has its own CFI for that, in the vdso.
UnwindRule signal_return_rule(const Architecture& architecture);

// A rule, and the address up to which it holds.
struct RuleRun {
  UnwindRule rule;
  ElfAddress end;
};

}  // namespace opsample
