#include "libsample/elf/unwind_rule.h"

#include <algorithm>
#include <array>

namespace opsample {

std::optional<std::int32_t> slot_of(const UnwindRule& rule, Register number) {
  const auto saved = std::ranges::find(rule.saved, number, &UnwindRule::Saved::number);
  return saved == rule.saved.end() ? std::nullopt : std::optional(saved->offset);
}

bool keeps_frame_pointer(const UnwindRule& rule, const Architecture& architecture) {
  if (rule.keeps_frame_pointer) return true;
  if (rule.is_signal_frame) return false;
  if (!rule.cfa_expression.empty()) {  // a realigned stack, or a PLT stub
    return std::ranges::count(rule.computed, architecture.frame_pointer,
                              &UnwindRule::Computed::number) > 0;
  }
  if (rule.cfa_register == architecture.frame_pointer) return true;
  // GCC for arm64 counts from the stack pointer even then; the pair of slots gives it away.
  const auto frame = slot_of(rule, architecture.frame_pointer);
  return &architecture == &kArm64 && frame &&
         slot_of(rule, architecture.return_address) == *frame + 8;
}

UnwindRule frame_pointer_rule(const Architecture& architecture) {
  const std::int32_t word = architecture.word_size;
  return {.cfa_register = architecture.frame_pointer,
          .cfa_offset = 2 * word,
          .return_address = architecture.return_address,
          .saved = {{architecture.frame_pointer, -2 * word}, {architecture.return_address, -word}},
          .is_by_frame_pointer = true};
}

UnwindRule frameless_rule(const Architecture& architecture, std::int32_t pushed) {
  UnwindRule rule{.cfa_register = architecture.stack_pointer,
                  .cfa_offset = pushed,
                  .return_address = architecture.return_address};
  if (&architecture != &kArm64) {
    rule.cfa_offset += architecture.word_size;
    rule.saved = {{rule.return_address, -architecture.word_size}};
  }
  return rule;
}

UnwindRule signal_return_rule(const Architecture& architecture) {
  // On x86-64 the stack pointer is at a ucontext. On arm64 a siginfo comes first, and the registers
  // are in DWARF's order.
  const bool is_arm64 = &architecture == &kArm64;
  UnwindRule rule{.cfa_register = architecture.stack_pointer,
                  .cfa_offset = is_arm64 ? 128 + 176 + 8 : 40,
                  .return_address = architecture.program_counter,
                  .is_signal_frame = true,
                  .is_entered_by_return = true};
  constexpr std::array<Register, 17> kAmd64Order{8, 9, 10, 11, 12, 13, 14, 15, 5,
                                                 4, 6, 3,  1,  0,  2,  7,  16};
  for (Register slot = 0; slot <= architecture.program_counter; ++slot)
    rule.saved.push_back({is_arm64 ? slot : kAmd64Order.at(slot), 8 * slot});
  return rule;
}

}  // namespace opsample
