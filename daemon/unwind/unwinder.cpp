#include "daemon/unwind/unwinder.h"

#include <algorithm>
#include <span>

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

Unwinder::Unwinder(std::string_view machine, std::size_t depth, ImageFiles& files,
                   std::vector<Range<RuntimeAddress>> kernel_functions)
    : wanted_depth_(depth),
      tables_(files),
      python_(files),
      compiled_code_(files.openers()),
      skid_(files, std::move(kernel_functions)),
      skipped_caller_{
          .range = {},
          .image = make_bucket(ImageKind::kUnknown, std::string(kSkippedCallerName),
                               "frame pointers skip the caller of a function that keeps none")} {
  if (machine == "aarch64" || machine == "arm64") wide_ = &kArm64;
  if (machine == "x86_64") wide_ = &kAmd64;
  if (machine == "x86_64" || (machine.starts_with('i') && machine.ends_with("86")))
    narrow_ = &kI386;
  if (wide_ != nullptr) wide_frame_rule_ = frame_pointer_rule(*wide_);
  if (narrow_ != nullptr) narrow_frame_rule_ = frame_pointer_rule(*narrow_);
}

void Unwinder::work_with(const BpfMaps& maps) {
  if (wide_ != nullptr) tutor_.emplace(maps, *wide_, tables_);
  python_.work_with(maps);
}

void Unwinder::ignore(const Sample& sample) {
  if (tutor_ && sample.stack && sample.stack->walk) tutor_->ignore(sample.stack->walk->process);
}

const CallChain& Unwinder::unwind(const Sample& sample, const Process& process,
                                  const ProcessTracker& tracker, std::optional<std::size_t> depth) {
  const CapturedStack& captured = *sample.stack;
  last_place_ = {};
  awaited_.reset();
  depth_ = depth.value_or(wanted_depth_);
  chain_.callers.clear();
  chain_.leaf.reset();
  chain_.unwound_by = UnwoundBy::kNobody;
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
  add_script_frames(walk);
  return chain_;
}

void Unwinder::add_script_frames(const Walk& walk) {
  const Sample& sample = walk.sample;
  const std::optional<KernelWalk>& kernel = sample.stack->walk;
  if (kernel && !kernel->python_frames.empty() && chain_.ending != StackEnding::kSkid)
    python_.insert(*kernel, walk.tracker.locate(walk.process, sample.mode, sample.address), chain_);
  if (!walk.process.jitdump) return;
  for (CodeLocation& caller : chain_.callers) caller = compiled_code_.locate(walk.process, caller);
  if (chain_.leaf) chain_.leaf = compiled_code_.locate(walk.process, *chain_.leaf);
}

void Unwinder::load_tables_of(const Process& process, Tid tid) {
  awaited_.reset();
  process.mappings.for_each([&](const Mapping& mapping) {
    table_of(mapping, tid);
    if (auto file = python_.examine(mapping, tid)) awaited_ = std::move(file);
  });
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

// For precise events, whose address is older than their stack (see skid.h). Each kind of stack has
// its own test that the two belong together. A kernel chain must contain the sampled function. A
// frame pointer chain must start in it. A stack unwound by CFI must have a first caller that calls
// it.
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
    // perf's frame pointer chain is consistent in itself, and starts at the interrupted address.
    // The registers may be from the sampled instruction or from the interrupt, so they are not
    // used.
    walk.trusts_registers = false;
    chain_.ending = walk_user_stack(walk);
    const CodeLocation interrupted =
        walk.tracker.locate(walk.process, sample.mode, captured.user.front());
    const auto is_one = skid_.are_in_one_function(sampled, interrupted, sample.tid);
    // The bounds of functions are not known in Go and in JIT code. The sample is then charged to
    // the interrupted address, which is less precise but matches the callers.
    if (!is_one) chain_.leaf = interrupted;
    return is_one.value_or(true);
  }
  depth_ = std::max(depth_, SkidCheck::kConvincingCallers + 1);
  chain_.ending = walk_user_stack(walk);
  if (chain_.callers.empty() && captured.registers.empty()) return true;  // the ending says why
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
  if (captured.walk && captured.walk->ending && tutor_) {
    return captured.registers.empty() ? take_kernels_walk(walk, *captured.walk)
                                      : walk_both_ways(walk, *captured.walk);
  }
  const std::size_t first_caller = chain_.callers.size();
  const StackEnding ending = walk_captured(walk);
  if (captured.walk && !awaited_ && walk.architecture == wide_)
    teach_kernel(walk, *captured.walk, first_caller);
  return ending;
}

void Unwinder::teach_kernel(const Walk& walk, const KernelWalk& kernel, std::size_t first_caller) {
  if (!tutor_) return;
  std::vector<CodeLocation> places(
      chain_.callers.begin() + static_cast<std::ptrdiff_t>(first_caller), chain_.callers.end());
  if (walk.first.mapping != nullptr) places.push_back(walk.first);
  // The address at which the BPF program gave up. The stack copy may have been too short to reach
  // it, so it need not be among the callers.
  if (const Mapping* missed = walk.process.mappings.find(kernel.missed)) {
    places.push_back({missed, missed->offset_of(kernel.missed)});
  }
  for (const CodeLocation& place : places) {
    if (auto file = python_.examine(*place.mapping, walk.sample.tid)) awaited_ = std::move(file);
  }
  if (!awaited_)
    tutor_->teach(kernel, walk.process, walk.sample.tid, places, python_.runtime_of(walk.process));
}

// Turns the addresses that the BPF program has unwound into callers. Its copy of the mappings may
// have been out of date, as after dlclose and dlopen, so each address is checked against what the
// process had mapped at the time of the sample. The chain ends at the first one that differs.
StackEnding Unwinder::take_kernels_walk(const Walk& walk, const KernelWalk& kernel) {
  chain_.unwound_by = UnwoundBy::kKernel;
  bool is_sampled_frame = walk.sample.mode != CpuMode::kKernel;
  Range<RuntimeAddress> confirmed;
  const Mapping* mapping = nullptr;
  for (ByteReader frames(kernel.frames); !frames.empty();) {
    const auto address = frames.read<RuntimeAddress>();
    bool is_stale = false;
    if (raw(address) != bpf::kSkippedCaller && !confirmed.contains(address)) {
      const Mapping* mapped = walk.process.mappings.find(address);
      if (mapped == nullptr) return StackEnding::kRemapped;
      const auto range = tutor_->confirm(kernel.process, *mapped, address);
      // This frame's address was found by a valid rule, so it is kept. The step out of it used the
      // rules of other code, so its callers are not.
      is_stale = !range;
      confirmed = range.value_or(confirmed);
      mapping = walk.tracker.locate(walk.process, CpuMode::kUser, address).mapping;
    }
    const CodeLocation place = raw(address) == bpf::kSkippedCaller
                                   ? CodeLocation{&skipped_caller_}
                                   : CodeLocation{mapping, mapping->offset_of(address)};
    if (!std::exchange(is_sampled_frame, false) && !add(place)) return StackEnding::kDepthLimit;
    if (is_stale) return StackEnding::kRemapped;
  }
  return kernel.ending.value_or(StackEnding::kDepthLimit);
}

// For --unwind=both: unwinds the copy too, and notes whether the two results agree. One may be
// shorter than the other, unless it claims to have reached the outermost frame.
StackEnding Unwinder::walk_both_ways(Walk& walk, const KernelWalk& kernel) {
  const std::size_t kernel_callers = chain_.callers.size();
  const bool copy_is_whole = walk_captured(walk) == StackEnding::kWhole;
  const std::vector<CodeLocation> by_copy = chain_.callers;
  chain_.callers.resize(kernel_callers);
  const StackEnding ending = take_kernels_walk(walk, kernel);
  const auto [theirs, ours] = std::ranges::mismatch(chain_.callers, by_copy);
  const bool is_alike = theirs == chain_.callers.end()
                            ? ours == by_copy.end() || ending != StackEnding::kWhole
                            : ours == by_copy.end() && !copy_is_whole;
  chain_.unwound_by = is_alike ? UnwoundBy::kBothAlike : UnwoundBy::kBothUnlike;
  return ending;
}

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

bool Unwinder::add(CodeLocation place) {
  if (chain_.callers.size() + 1 >= depth_) return false;
  chain_.callers.push_back(place);
  return true;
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
