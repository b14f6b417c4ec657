#include "daemon/unwind/unwinder.h"

#include <algorithm>
#include <span>

#include "libsample/base/byte_reader.h"
#include "libsample/elf/unwind_table.h"

namespace opsample {
namespace {

constexpr Register kUnused = 0xff;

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

UnwindRule frame_pointer_rule(const Architecture& architecture) {
  const std::int32_t word = architecture.word_size;
  return {.cfa_register = architecture.frame_pointer,
          .cfa_offset = 2 * word,
          .return_address = architecture.return_address,
          .saved = {{architecture.frame_pointer, -2 * word}, {architecture.return_address, -word}}};
}

std::optional<std::int32_t> slot_of(const UnwindRule& rule, Register number) {
  const auto saved = std::ranges::find(rule.saved, number, &UnwindRule::Saved::number);
  return saved == rule.saved.end() ? std::nullopt : std::optional(saved->offset);
}

// Whether the frame pointer points at this frame's own record of its caller.
bool keeps_frame_pointer(const UnwindRule& rule, const Architecture& architecture) {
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

bool is_generated(CodeLocation place) {
  return place.mapping->image->row.kind == ImageKind::kAnonymous;
}

}  // namespace

Unwinder::Unwinder(std::string_view machine, std::size_t depth, ImageFiles& files,
                   std::vector<Range<RuntimeAddress>> kernel_functions)
    : wanted_depth_(depth),
      tables_(files),
      skid_(files, std::move(kernel_functions)),
      skipped_caller_{
          .range = {},
          .image = make_bucket(ImageKind::kUnknown, "[skipped caller]",
                               "frame pointers skip the caller of a function that keeps none")} {
  if (machine == "aarch64" || machine == "arm64") wide_ = &kArm64;
  if (machine == "x86_64") wide_ = &kAmd64;
  if (machine == "x86_64" || (machine.starts_with('i') && machine.ends_with("86")))
    narrow_ = &kI386;
}

const CallChain& Unwinder::unwind(const Sample& sample, const Process& process,
                                  const ProcessTracker& tracker) {
  const CapturedStack& captured = *sample.stack;
  last_place_ = {};
  awaited_.reset();
  depth_ = wanted_depth_;
  chain_.callers.clear();
  chain_.leaf.reset();
  Walk walk{sample, process, tracker, captured.is_32_bit || wide_ == nullptr ? narrow_ : wide_};
  // Arm's PMUs accept a request for precision, and ignore it.
  const bool is_x86 = narrow_ == &kI386;
  if (!captured.has_skid || !is_x86) {
    chain_.ending = add_kernel_callers(walk, 0) ? walk_user_stack(walk) : StackEnding::kDepthLimit;
  } else if (!walk_with_skid(walk)) {
    chain_.callers.clear();
    chain_.ending = StackEnding::kSkid;
  }
  if (auto code = skid_.take_awaited()) awaited_ = std::move(code);
  return chain_;
}

void Unwinder::load_tables_of(const Process& process, Tid tid) {
  awaited_.reset();
  process.mappings.for_each([&](const Mapping& mapping) { table_of(mapping, tid); });
}

UnwindTables::Lookup Unwinder::table_of(const Mapping& mapping, Tid tid) {
  const UnwindTables::Lookup lookup = tables_.of(mapping, tid);
  if (lookup.awaited != nullptr) awaited_ = *lookup.awaited;
  return lookup;
}

bool Unwinder::add_kernel_callers(const Walk& walk, std::size_t first) {
  const std::vector<RuntimeAddress>& kernel = walk.sample.stack->kernel;
  for (std::size_t i = first + 1; i < kernel.size(); ++i) {
    const CodeLocation place = walk.tracker.locate(walk.process, CpuMode::kKernel, kernel[i] - 1);
    const bool is_same_bucket =
        place.mapping->image->is_opaque && walk.sample.mode == CpuMode::kKernel;
    if (!is_same_bucket && !add(place)) return false;
  }
  return true;
}

bool Unwinder::walk_with_skid(Walk& walk) {
  const Sample& sample = walk.sample;
  const CapturedStack& captured = *sample.stack;
  const CodeLocation sampled = walk.tracker.locate(walk.process, sample.mode, sample.address);
  if (sample.mode == CpuMode::kKernel) {
    // A kernel without names is one frame, wherever in it the interrupt came.
    const auto frame = sampled.mapping->image->is_opaque && !captured.kernel.empty()
                           ? 0
                           : skid_.find_kernel_frame(sample.address, captured.kernel);
    if (!frame) return false;
    // The user's registers were saved as the thread entered the kernel, and have not moved since.
    chain_.ending =
        add_kernel_callers(walk, *frame) ? walk_user_stack(walk) : StackEnding::kDepthLimit;
    return true;
  }
  if (!captured.kernel.empty()) return false;  // it has entered the kernel meanwhile

  if (captured.is_skipped) {
    chain_.ending = StackEnding::kOverload;
    return true;
  }
  if (!captured.user.empty()) {
    // The kernel's chain is in step with itself, and starts where the interrupt came. The
    // registers may be from either moment.
    walk.trusts_registers = false;
    chain_.ending = walk_user_stack(walk);
    const CodeLocation interrupted =
        walk.tracker.locate(walk.process, sample.mode, captured.user.front());
    const auto is_one = skid_.are_in_one_function(sampled, interrupted, sample.tid);
    // Go and generated code don't tell where their functions end. The sample then gives up its
    // precision and keeps its callers.
    if (!is_one) chain_.leaf = interrupted;
    return is_one.value_or(true);
  }
  depth_ = std::max(depth_, SkidCheck::kConvincingCallers + 1);
  chain_.ending = walk_user_stack(walk);
  if (chain_.callers.empty() && captured.registers.empty()) return true;  // it has its reason
  if (chain_.callers.empty()) return chain_.ending == StackEnding::kWhole;
  if (!skid_.bears_out(sampled, chain_, sample.tid)) return false;
  if (chain_.callers.size() >= wanted_depth_) {
    chain_.callers.resize(std::max<std::size_t>(wanted_depth_, 1) - 1);
    chain_.ending = StackEnding::kDepthLimit;
  }
  return true;
}

StackEnding Unwinder::walk_user_stack(Walk& walk) {
  const CapturedStack& captured = *walk.sample.stack;
  if (captured.is_skipped) return StackEnding::kOverload;
  if (captured.registers.empty() && captured.user.empty()) {
    if (captured.chain_is_full) return StackEnding::kDepthLimit;
    const bool has_user_side = walk.sample.mode != CpuMode::kKernel ||
                               (walk.process.application && !captured.asked_for_user);
    return has_user_side ? StackEnding::kNotCaptured : StackEnding::kWhole;
  }
  std::optional<std::uint64_t> start;
  if (walk.architecture != nullptr && !captured.registers.empty()) {
    walk.registers = read_registers(captured, *walk.architecture);
    walk.memory = {walk.registers.get(walk.architecture->stack_pointer).value_or(0),
                   captured.memory, walk.architecture->word_size};
    start = walk.registers.get(walk.architecture->program_counter);
  }
  if (!captured.user.empty()) start = raw(captured.user.front());
  if (!start) return StackEnding::kNoUnwindInfo;

  const CodeLocation place =
      walk.tracker.locate(walk.process, CpuMode::kUser, RuntimeAddress{*start});
  if (walk.sample.mode == CpuMode::kKernel) {
    // During an exec the registers are still those of the program that has just been unmapped.
    if (captured.memory.empty() && captured.user.empty()) return StackEnding::kNotCaptured;
    if (!add(place)) return StackEnding::kDepthLimit;
  }
  return captured.user.empty() ? walk_by_rules(walk, place) : walk_frame_pointers(walk, place);
}

StackEnding Unwinder::walk_by_rules(Walk& walk, CodeLocation place) {
  const Architecture& architecture = *walk.architecture;
  std::optional<UnwindRule> for_generated_code;
  while (true) {
    const UnwindRule* rule = rule_at(walk, place);
    if (rule == nullptr && is_generated(place)) {
      if (!for_generated_code) for_generated_code = frame_pointer_rule(architecture);
      rule = &*for_generated_code;
    }
    if (rule == nullptr) return why_no_rule_;
    if (rule->is_outermost) return StackEnding::kWhole;
    const Step step = step_out(*rule, architecture, walk.memory, walk.registers);
    if (step == Step::kImpossible) return StackEnding::kNoUnwindInfo;
    // The kernel's copy also stops at a page that is not in memory.
    if (step == Step::kPastTheCopy) {
      return walk.sample.stack->copy_is_full ? StackEnding::kCopyTooSmall
                                             : StackEnding::kUntouchedPage;
    }
    const RuntimeAddress resumes{walk.registers.get(architecture.program_counter).value_or(0)};
    const auto caller =
        add_caller(walk, resumes, rule->is_signal_frame);  // `rule` is stale after this
    if (!caller) return chain_.ending;
    place = *caller;
  }
}

StackEnding Unwinder::walk_frame_pointers(Walk& walk, CodeLocation place) {
  const CapturedStack& captured = *walk.sample.stack;
  const Architecture* architecture = walk.architecture;
  bool can_step = walk.trusts_registers && !walk.memory.bytes.empty();
  for (std::size_t next = 1;;) {
    const UnwindRule* rule = rule_at(walk, place);
    if (rule != nullptr && rule->is_outermost) return StackEnding::kWhole;
    const bool is_linked = rule != nullptr ? keeps_frame_pointer(*rule, *architecture)
                                           : architecture == nullptr || is_generated(place);
    if (!is_linked && rule == nullptr) return StackEnding::kFramePointer;

    std::optional<RuntimeAddress> resumes;
    if (!is_linked && can_step) {
      // The kernel's chain starts from the sampled frame pointer, and is of use only if that is
      // still the caller's.
      const auto sampled = walk.registers.get(architecture->frame_pointer);
      can_step = step_out(*rule, *architecture, walk.memory, walk.registers) == Step::kDone;
      if (can_step)
        resumes = RuntimeAddress{walk.registers.get(architecture->program_counter).value_or(0)};
      if (can_step && walk.registers.get(architecture->frame_pointer) != sampled)
        next = captured.user.size();
    }
    if (!resumes) {
      can_step = false;
      const bool leaves_it_alone =
          is_linked || (!slot_of(*rule, architecture->frame_pointer) && rule->computed.empty());
      if (next == captured.user.size())
        return captured.chain_is_full ? StackEnding::kDepthLimit : StackEnding::kFramePointer;
      if (!leaves_it_alone) return StackEnding::kFramePointer;
      if (!is_linked && !add({&skipped_caller_})) return StackEnding::kDepthLimit;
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
  const RuntimeAddress inside = was_interrupted ? address : address - 1;

  chain_.ending = StackEnding::kNoUnwindInfo;
  if (walk.process.mappings.find(inside) == nullptr) return std::nullopt;
  CodeLocation place = walk.tracker.locate(walk.process, CpuMode::kUser, inside);
  // A signal handler returns to the first byte of a trampoline, which never called it.
  if (const UnwindRule* rule = rule_at(walk, place); rule == nullptr || rule->is_signal_frame) {
    const CodeLocation exact = walk.tracker.locate(walk.process, CpuMode::kUser, address);
    if (const UnwindRule* own = rule_at(walk, exact); own != nullptr && own->is_signal_frame)
      place = exact;
  }
  chain_.ending = StackEnding::kDepthLimit;
  return add(place) ? std::optional(place) : std::nullopt;
}

bool Unwinder::add(CodeLocation place) {
  if (chain_.callers.size() + 1 >= depth_) return false;
  chain_.callers.push_back(place);
  return true;
}

const UnwindRule* Unwinder::rule_at(const Walk& walk, CodeLocation place) {
  // Each frame is asked about twice running: when it is found, and when it is left.
  if (place.mapping == last_place_.mapping && place.offset == last_place_.offset) return last_rule_;
  if (walk.architecture == nullptr) return nullptr;
  const UnwindTables::Lookup lookup = table_of(*place.mapping, walk.sample.tid);
  UnwindTable* table = lookup.table;
  why_no_rule_ = lookup.why_no_rule;
  last_place_ = place;
  return last_rule_ = table != nullptr && &table->architecture() == walk.architecture
                          ? table->find(place.offset)
                          : nullptr;
}

}  // namespace opsample
