// The part of `Unwinder` that walks what perf has captured: a copy of the stack, or a chain of
// frame pointers.

#include <span>

#include "daemon/unwind/unwinder.h"
#include "libsample/base/byte_reader.h"
#include "libsample/elf/unwind_table.h"

namespace opsample {
namespace {

constexpr Register kUnused = 0xff;
constexpr std::uint64_t kLargestSignalFrame = 16 << 10;  // with the vector registers

// perf's register numbers (asm/perf_regs.h) as DWARF's. arm64's are the same in both.
constexpr auto kAmd64Numbers = std::to_array<Register>(
    {0,       3,       2,       1,       4, 5, 6,  7,  16, kUnused, kUnused, kUnused,
     kUnused, kUnused, kUnused, kUnused, 8, 9, 10, 11, 12, 13,      14,      15});
constexpr auto kI386Numbers = std::to_array<Register>({0, 3, 1, 2, 6, 7, 5, 4, 8});

Registers read_registers(const CapturedStack& captured, const Architecture& architecture) {
  const std::span<const Register> numbers =
      &architecture == &kI386 ? std::span<const Register>(kI386Numbers) : kAmd64Numbers;
  Registers registers;
  ByteReader values(captured.registers);
  for (Register index = 0; index < kRegisterCount; ++index) {
    if ((captured.register_mask & bit_of(index)) == 0) continue;
    const std::uint64_t value = values.u64();
    const Register number = &architecture == &kArm64 ? index
                            : index < numbers.size() ? numbers[index]
                                                     : kUnused;
    if (number != kUnused)
      registers.set(number,
                    architecture.word_size == 8 ? value : static_cast<std::uint32_t>(value));
  }
  return registers;
}

// Pointer authentication puts a signature in the unused top bits of a return address. The address
// width depends on the kernel's build, so this tries each, widest first, until the result is in
// mapped code.
RuntimeAddress without_signature(RuntimeAddress address, const Process& process) {
  for (const int width : {52, 48, 47, 42, 39}) {
    const RuntimeAddress plain{raw(address) & ((std::uint64_t{1} << width) - 1)};
    if (process.mappings.find(plain - 1) != nullptr) return plain;
  }
  return address;
}

// The reason to report when unwinding needed stack memory that was not copied.
StackEnding past_the_copy(const CapturedStack& captured, bool has_left_its_stack) {
  if (has_left_its_stack) return StackEnding::kOtherStack;
  // The kernel's copy also stops at a page that is not in memory.
  return captured.copy_is_full ? StackEnding::kCopyTooSmall : StackEnding::kUntouchedPage;
}

}  // namespace

StackEnding Unwinder::walk_captured(Walk& walk) {
  const CapturedStack& captured = *walk.sample.stack;
  if (captured.registers.empty() && captured.user.empty()) {
    if (captured.chain_is_full) return StackEnding::kDepthLimit;
    const bool has_user_side = walk.sample.mode != CpuMode::kKernel ||
                               (walk.process.application && !captured.asked_for_user);
    return has_user_side ? StackEnding::kNotCaptured : StackEnding::kWhole;
  }
  chain_.unwound_by = UnwoundBy::kDaemon;
  std::optional<std::uint64_t> start;
  if (walk.architecture != nullptr && !captured.registers.empty()) {
    walk.registers = read_registers(captured, *walk.architecture);
    walk.memory = {walk.registers.get(walk.architecture->stack_pointer).value_or(0),
                   captured.memory, walk.architecture->word_size, raw(captured.other_start),
                   captured.other_memory};
    start = walk.registers.get(walk.architecture->program_counter);
  }
  if (!captured.user.empty()) start = raw(captured.user.front());
  if (!start) return StackEnding::kNoUnwindInfo;

  const CodeLocation place = walk.first =
      walk.tracker.locate(walk.process, CpuMode::kUser, RuntimeAddress{*start});
  if (walk.sample.mode == CpuMode::kKernel) {
    // During an exec the registers are still those of the program that has just been unmapped.
    if (captured.memory.empty() && captured.user.empty()) return StackEnding::kNotCaptured;
    if (!add(place)) return StackEnding::kDepthLimit;
  }
  return captured.user.empty() ? walk_by_rules(walk, place) : walk_frame_pointers(walk, place);
}

// Unwinds the stack copy by CFI, one frame in each turn. A signal handler may run on an alternate
// stack. So if the stack pointer is far outside the copy after a signal frame, a later failure is
// put down to the change of stacks, and not to the size of the copy.
StackEnding Unwinder::walk_by_rules(Walk& walk, CodeLocation place) {
  const Architecture& architecture = *walk.architecture;
  const CapturedStack& captured = *walk.sample.stack;
  bool has_left_its_stack = false;
  while (true) {
    const UnwindRule* rule = rule_at(walk, place);
    if (rule == nullptr) return why_no_rule_;
    if (rule->is_outermost) return StackEnding::kWhole;
    const Step step = step_out(*rule, architecture, walk.memory, walk.registers);
    if (step != Step::kDone && (has_left_its_stack || step == Step::kPastTheCopy))
      return past_the_copy(captured, has_left_its_stack || rule->switches_stacks);
    if (step != Step::kDone) return StackEnding::kNoUnwindInfo;
    if (rule->is_signal_frame) {
      const std::uint64_t top = walk.registers.get(architecture.stack_pointer).value_or(0);
      has_left_its_stack |=
          top - walk.memory.start > walk.memory.bytes.size() + kLargestSignalFrame;
    }
    const RuntimeAddress resumes{walk.registers.get(architecture.program_counter).value_or(0)};
    if (raw(resumes) == 0 && captured.has_holes) return StackEnding::kUntouchedPage;
    if (rule->skips_caller && !add({&skipped_caller_})) return StackEnding::kDepthLimit;
    const auto caller = add_caller(walk, resumes, rule->is_signal_frame);
    if (!caller) return chain_.ending;
    place = *caller;
  }
}

// perf's chain starts from the sampled frame pointer. After a step by CFI it is still valid only if
// the function left that register alone, or if the register pointed to this frame's own record,
// whose entry is then skipped. Otherwise `next` is moved to the end, which discards the rest.
std::optional<RuntimeAddress> Unwinder::step_beside_chain(Walk& walk, const UnwindRule& rule,
                                                          std::size_t& next) {
  const Architecture& architecture = *walk.architecture;
  const std::vector<RuntimeAddress>& chain = walk.sample.stack->user;
  const auto link = walk.registers.get(architecture.frame_pointer);
  const auto old_top = walk.registers.get(architecture.stack_pointer);
  if (step_out(rule, architecture, walk.memory, walk.registers) != Step::kDone) return std::nullopt;
  const RuntimeAddress resumes{walk.registers.get(architecture.program_counter).value_or(0)};
  const auto restored = walk.registers.get(architecture.frame_pointer);
  // The frame had a record after all, whether or not its CFI says so.
  if (link >= old_top && link < walk.registers.get(architecture.stack_pointer)) {
    const bool is_in_step = next < chain.size() && chain[next] == resumes;
    next = is_in_step ? next + 1 : chain.size();
    if (is_in_step)
      walk.registers.set(architecture.frame_pointer, walk.memory.word_at(link.value_or(0)));
  } else if (restored != link) {
    next = chain.size();
  }
  return resumes;
}

// Follows the chain that perf made from frame pointers, checking each frame against its CFI. A
// function that has set up no frame record, such as a leaf, makes the chain skip its caller. For
// the innermost frames that caller is recovered by CFI, if some stack was copied. Further out, a
// placeholder frame marks the gap. The walk ends at a function that may have overwritten the frame
// pointer, or that has no CFI.
StackEnding Unwinder::walk_frame_pointers(Walk& walk, CodeLocation place) {
  const CapturedStack& captured = *walk.sample.stack;
  const Architecture* architecture = walk.architecture;
  bool can_step = walk.trusts_registers && !walk.memory.bytes.empty();
  for (std::size_t next = 1;;) {
    const UnwindRule* rule = rule_at(walk, place);
    if (rule != nullptr && rule->is_outermost) return StackEnding::kWhole;
    if (rule == nullptr && architecture != nullptr) return StackEnding::kFramePointer;
    const bool is_linked = rule == nullptr || keeps_frame_pointer(*rule, *architecture);

    auto resumes = !is_linked && can_step ? step_beside_chain(walk, *rule, next) : std::nullopt;
    if (!resumes) {
      can_step = false;
      const bool leaves_it_alone =
          is_linked || (!slot_of(*rule, architecture->frame_pointer) && rule->computed.empty());
      if (next == captured.user.size())
        return captured.chain_is_full ? StackEnding::kDepthLimit : StackEnding::kFramePointer;
      if (!leaves_it_alone) return StackEnding::kFramePointer;
      const bool skips_caller = !is_linked || (rule != nullptr && rule->skips_caller);
      if (skips_caller && !add({&skipped_caller_})) return StackEnding::kDepthLimit;
      resumes = captured.user[next++];
    }
    const auto caller = add_caller(walk, *resumes, rule != nullptr && rule->is_signal_frame);
    if (!caller)
      return chain_.ending == StackEnding::kDepthLimit ? chain_.ending : StackEnding::kFramePointer;
    place = *caller;
  }
}

std::optional<CodeLocation> Unwinder::add_caller(const Walk& walk, RuntimeAddress address,
                                                 bool was_interrupted) {
  if (walk.architecture == &kArm64 && !was_interrupted)
    address = without_signature(address, walk.process);
  // A return address may already be in the next function, so look up the byte before it. A frame
  // that a signal interrupted has the exact address.
  const RuntimeAddress inside = was_interrupted ? address : address - 1;

  chain_.ending = StackEnding::kNoUnwindInfo;
  if (walk.process.mappings.find(inside) == nullptr) return std::nullopt;
  CodeLocation place = walk.tracker.locate(walk.process, CpuMode::kUser, inside);
  // A signal handler returns to the first byte of a trampoline, which never called it.
  if (const UnwindRule* rule = rule_at(walk, place);
      rule == nullptr || rule->is_entered_by_return) {
    const CodeLocation exact = walk.tracker.locate(walk.process, CpuMode::kUser, address);
    if (const UnwindRule* own = rule_at(walk, exact); own != nullptr && own->is_entered_by_return)
      place = exact;
  }
  chain_.ending = StackEnding::kDepthLimit;
  return add(place) ? std::optional(place) : std::nullopt;
}

const UnwindRule* Unwinder::rule_at(const Walk& walk, CodeLocation place) {
  // Each frame is looked up twice in a row: when it is found, and when it is stepped out of.
  if (place.mapping == last_place_.mapping && place.offset == last_place_.offset) return last_rule_;
  if (walk.architecture == nullptr) return nullptr;
  if (place.mapping->image->row.kind == ImageKind::kAnonymous) {
    last_place_ = place;
    return last_rule_ = rule_of_generated_code(walk, place);
  }
  const UnwindTables::Lookup lookup = table_of(*place.mapping, walk.sample.tid);
  UnwindTable* table = lookup.table;
  why_no_rule_ = lookup.why_no_rule;
  last_place_ = place;
  return last_rule_ = table != nullptr && &table->architecture() == walk.architecture
                          ? table->find(place.offset)
                          : nullptr;
}

// Generated code has no CFI, and its `offset` is its run-time address. It is unwound by frame
// pointer, which JIT compilers keep or can be told to keep. Trampolines have no frame record.
const UnwindRule* Unwinder::rule_of_generated_code(const Walk& walk, CodeLocation place) {
  const Trampolines& trampolines = place.mapping->trampolines;
  if (trampolines) {
    trampoline_rule_ = frameless_rule(*walk.architecture,
                                      trampolines.pushed_at(RuntimeAddress{raw(place.offset)}));
    return &trampoline_rule_;
  }
  return walk.architecture == wide_ ? &wide_frame_rule_ : &narrow_frame_rule_;
}

}  // namespace opsample
