#include "daemon/unwind/unwinder.h"

#include <algorithm>

#include "libsample/base/byte_reader.h"
#include "libsample/elf/unwind_table.h"

namespace opsample {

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

bool Unwinder::add(CodeLocation place) {
  if (chain_.callers.size() + 1 >= depth_) return false;
  chain_.callers.push_back(place);
  return true;
}

}  // namespace opsample
