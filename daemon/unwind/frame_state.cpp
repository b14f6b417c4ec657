#include "daemon/unwind/frame_state.h"

#include <dwarf.h>

#include <algorithm>

namespace opsample {
namespace {

using Word = std::optional<std::uint64_t>;

Word apply_binary(std::uint8_t code, std::uint64_t a, std::uint64_t b) {
  const auto order = static_cast<std::int64_t>(a) <=> static_cast<std::int64_t>(b);
  switch (code) {
    case DW_OP_plus: return a + b;
    case DW_OP_minus: return a - b;
    case DW_OP_mul: return a * b;
    case DW_OP_and: return a & b;
    case DW_OP_or: return a | b;
    case DW_OP_xor: return a ^ b;
    case DW_OP_shl: return b < 64 ? a << b : 0;
    case DW_OP_shr: return b < 64 ? a >> b : 0;
    case DW_OP_eq: return std::is_eq(order);
    case DW_OP_ne: return std::is_neq(order);
    case DW_OP_lt: return std::is_lt(order);
    case DW_OP_le: return std::is_lteq(order);
    case DW_OP_gt: return std::is_gt(order);
    case DW_OP_ge: return std::is_gteq(order);
    default: return std::nullopt;
  }
}

Word plus(Word base, std::uint64_t offset) { return base ? Word(*base + offset) : std::nullopt; }

// A register's old value: the expression gives either that, or the address that it is saved at.
Word recover(const Expression& location, const Registers& registers, const StackMemory& stack,
             std::uint64_t cfa) {
  if (location.size() == 1 && location.front().code == DW_OP_regx)
    return registers.get(location.front().first);
  const Word result = evaluate(location, registers, stack, cfa);
  return !result || location.back().code == DW_OP_stack_value ? result : stack.word_at(*result);
}

Word find_cfa(const UnwindRule& rule, const Architecture& architecture, const StackMemory& stack,
              const Registers& registers) {
  const auto widen = [](std::int32_t offset) {
    return static_cast<std::uint64_t>(std::int64_t{offset});
  };
  if (!rule.cfa_expression.empty()) return evaluate(rule.cfa_expression, registers, stack, 0);
  if (const Word base = registers.get(rule.cfa_register)) return *base + widen(rule.cfa_offset);
  // On arm64 a frame record may lie anywhere in its frame, so a step by frame pointer leaves the
  // stack pointer unknown. The CFA is then worked out from the frame pointer, and from the offset
  // at which this function's CFI says that its record is saved.
  const auto record = slot_of(rule, architecture.frame_pointer);
  if (rule.cfa_register != architecture.stack_pointer || !record ||
      !keeps_frame_pointer(rule, architecture)) {
    return std::nullopt;
  }
  return plus(registers.get(architecture.frame_pointer), 0 - widen(*record));
}

}  // namespace

Word evaluate(const Expression& expression, const Registers& registers, const StackMemory& stack,
              std::uint64_t cfa) {
  std::array<std::uint64_t, 16> values{};
  std::size_t size = 0;
  for (const auto& [code, first, second] : expression) {
    Word result;
    if (code >= DW_OP_lit0 && code <= DW_OP_lit31) {
      result = code - unsigned{DW_OP_lit0};
    } else if (code >= DW_OP_breg0 && code <= DW_OP_breg31) {
      result = plus(registers.get(code - unsigned{DW_OP_breg0}), first);
    } else if (code == DW_OP_bregx) {
      result = plus(registers.get(first), second);
    } else if (code >= DW_OP_const1u && code <= DW_OP_consts) {
      result = first;
    } else if (code == DW_OP_call_frame_cfa) {
      result = cfa;
    } else if (size == 0) {
      return std::nullopt;
    } else if (code == DW_OP_stack_value || code == DW_OP_nop || code == DW_OP_drop) {
      size -= code == DW_OP_drop ? 1 : 0;
      continue;
    } else if (code == DW_OP_dup) {
      result = values[size - 1];
    } else if (code == DW_OP_deref) {
      result = stack.word_at(values[--size]);
    } else if (code == DW_OP_plus_uconst) {
      result = values[--size] + first;
    } else if (size >= 2) {
      size -= 2;
      result = apply_binary(code, values[size], values[size + 1]);
    }
    if (!result || size == values.size()) return std::nullopt;
    values[size++] = stack.word_size == 8 ? *result : static_cast<std::uint32_t>(*result);
  }
  return size == 0 ? std::nullopt : Word(values[size - 1]);
}

Step step_out(const UnwindRule& rule, const Architecture& architecture, const StackMemory& stack,
              Registers& registers) {
  const Word old_top = registers.get(architecture.stack_pointer);
  const Word cfa = find_cfa(rule, architecture, stack, registers);
  const auto failure = [&](std::uint64_t needed) {
    return needed >= stack.start + stack.bytes.size() ? Step::kPastTheCopy : Step::kImpossible;
  };
  if (!cfa)
    return failure(std::max(old_top, registers.get(architecture.frame_pointer)).value_or(0));

  // Expressions read the old registers, so all are run before any is changed.
  RegisterSet restored = 0;
  if (!rule.computed.empty()) {
    const Registers old = registers;
    for (const auto& [number, location] : rule.computed) {
      registers.set(number, recover(location, old, stack, *cfa));
      restored |= bit_of(number);
    }
  }
  for (const auto& [number, offset] : rule.saved) {
    const std::uint64_t slot = *cfa + static_cast<std::uint64_t>(std::int64_t{offset});
    // In an epilogue, CFI still lists registers as saved after they have been popped. Their slots
    // are then below the stack pointer, outside the copy, and the registers already hold the
    // caller's values.
    const bool is_popped = slot < stack.start && old_top == stack.start &&
                           !rule.keeps_frame_pointer && !rule.is_by_frame_pointer;
    if (!is_popped) registers.set(number, stack.word_at(slot));
    restored |= bit_of(number);
  }
  if ((restored & bit_of(architecture.stack_pointer)) == 0)
    registers.set(architecture.stack_pointer, cfa);

  const bool has_return_address = (restored & bit_of(rule.return_address)) != 0 ||
                                  rule.return_address != architecture.program_counter;
  const Word caller = has_return_address ? registers.get(rule.return_address) : std::nullopt;
  // Stacks grow down, unless there has been a switch to another.
  const bool may_switch = rule.is_signal_frame || rule.switches_stacks;
  if (!caller) return may_switch ? Step::kPastTheCopy : failure(*cfa);
  if (!may_switch && registers.get(architecture.stack_pointer) < old_top) return Step::kImpossible;
  if (!rule.is_signal_frame)
    registers.keep_only(architecture.callee_saved | bit_of(architecture.stack_pointer));
  if (rule.is_by_frame_pointer && &architecture == &kArm64)
    registers.set(architecture.stack_pointer, std::nullopt);
  registers.set(architecture.program_counter, caller);
  return Step::kDone;
}

}  // namespace opsample
