#include "libsample/elf/go_rules.h"

#include <algorithm>
#include <initializer_list>

namespace opsample {
namespace {

bool is_named(const GoTable::Function& function, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, function.name) != names.end();
}

// After mcall and morestack the scheduler runs, and the goroutine that called them may be running
// elsewhere. Go's own tracebacks end there too.
bool is_root(const GoTable::Function& function) {
  if (function.name == "runtime.sigtramp") return false;  // the kernel's frame says who ran before
  return function.is_top_frame || is_named(function, {"runtime.mcall", "runtime.morestack"});
}

// These move to another stack and come back, and leave the frame pointers linked meanwhile.
bool keeps_link_across_stacks(const GoTable::Function& function) {
  return is_named(function, {"runtime.systemstack", "runtime.asmcgocall", "runtime.cgocallback",
                             "runtime.nanotime1", "runtime.walltime", "runtime.walltime1",
                             "runtime.vgetrandom1", "time.now"});
}

// A signal handler makes the interrupted code look as if it had called these.
bool is_injected(const GoTable::Function& function) {
  return is_named(function, {"runtime.asyncPreempt", "runtime.sigpanic", "runtime.sigpanic0"});
}

bool is_signal_return(const GoTable::Function& function) {
  return is_named(function, {"runtime.sigreturn", "runtime.sigreturn__sigaction"});
}

// What a function has done with the frame pointer at an instruction.
enum class Link { kUntouched, kSaved, kSet };
struct LinkRun {
  Link link;
  ElfAddress end;
};

// The table gives only the stack pointer's moves, so this goes by the lengths of the instructions
// that the linker puts around them. From Go 1.21 they are `push %rbp; mov %rsp, %rbp; sub`. Before
// that they were `sub; mov %rbp, N(%rsp); lea N(%rsp), %rbp`, and at the end `mov; add`.
LinkRun amd64_link_at(const GoTable& table, const GoTable::Function& function,
                      const GoTable::FrameSize& frame, ElfAddress address) {
  if (frame.bytes == 0) return {Link::kUntouched, frame.range.end};
  const auto entry = table.frame_size_at(function, function.range.start);
  const auto first = entry ? table.frame_size_at(function, entry->range.end) : std::nullopt;
  if (!first) return {Link::kSet, frame.range.end};
  if (first->range == frame.range) {
    const std::uint64_t move_size = frame.bytes == 8 ? 4 : frame.bytes < 136 ? 5 : 8;
    const ElfAddress move = frame.range.start;
    if (address == move) return {Link::kUntouched, move + 1};
    if (address < move + move_size) return {Link::kSet, move + move_size};
    if (address == move + move_size) return {Link::kSaved, address + 1};
  }
  const auto next = table.frame_size_at(function, frame.range.end);
  if (first->bytes > 8 && next && next->bytes == 0) {
    const ElfAddress add = frame.range.end - (frame.bytes < 128 ? 4 : 7);
    if (address <= add)
      return address < add ? LinkRun{Link::kSet, add} : LinkRun{Link::kSaved, add + 1};
  }
  return {Link::kSet, frame.range.end};
}

// A frame starts with the link register, and the frame pointer is saved just below it.
UnwindRule arm64_rule(std::int32_t size) {
  UnwindRule rule = frameless_rule(kArm64, size);
  if (size > 0) rule.saved = {{kArm64.frame_pointer, -size - 8}, {kArm64.return_address, -size}};
  return rule;
}

// The frame pointer is saved, and then set, by the two instructions after the frame is made.
LinkRun arm64_link_at(const GoTable::FrameSize& frame, ElfAddress address, bool is_first) {
  const ElfAddress set = frame.range.start + 8;
  if (frame.bytes == 0) return {Link::kUntouched, frame.range.end};
  return is_first && address < set ? LinkRun{Link::kUntouched, set}
                                   : LinkRun{Link::kSet, frame.range.end};
}

RuleRun rule_by_frame_size(const GoTable& table, const Architecture& architecture,
                           const GoTable::Function& function, const GoTable::FrameSize& frame,
                           ElfAddress address) {
  RuleRun run{frameless_rule(architecture, frame.bytes), frame.range.end};
  if (&architecture == &kI386) return run;
  LinkRun link{};
  if (&architecture == &kArm64) {
    const auto entry = table.frame_size_at(function, function.range.start);
    link = arm64_link_at(frame, address, entry && entry->range.end == frame.range.start);
    run.rule = arm64_rule(frame.bytes);
    if (link.link == Link::kUntouched && frame.bytes > 0)
      run.rule.saved.erase(run.rule.saved.begin());
  } else {
    link = amd64_link_at(table, function, frame, address);
    if (link.link != Link::kUntouched) run.rule.saved.push_back({kAmd64.frame_pointer, -16});
  }
  run.rule.keeps_frame_pointer = link.link == Link::kSet;
  run.end = std::min(run.end, link.end);
  return run;
}

}  // namespace

std::optional<RuleRun> go_rule_at(const GoTable& table, const Architecture& architecture,
                                  ElfAddress address) {
  // A return address is looked up by the byte before it.
  if (const auto next = table.function_at(address + 1);
      next && is_signal_return(*next) && &architecture == &kAmd64) {
    return RuleRun{signal_return_rule(architecture), address + 1};
  }
  const auto function = table.function_at(address);
  if (!function) return std::nullopt;
  // The last byte may be the one before a signal return.
  const ElfAddress end = std::max(address + 1, function->range.end - 1);
  if (is_root(*function)) return RuleRun{{.is_outermost = true}, end};
  const auto frame = table.frame_size_at(*function, address);
  if (!frame || frame->bytes < 0) return std::nullopt;

  RuleRun run = rule_by_frame_size(table, architecture, *function, *frame, address);
  run.end = std::min(run.end, end);
  if (is_injected(*function)) {
    if (&architecture == &kArm64) return std::nullopt;  // the handler has moved the stack pointer
    run.rule.is_signal_frame = true;
  }
  if (!function->writes_stack_pointer) return run;
  if (!keeps_link_across_stacks(*function) || &architecture == &kI386) return std::nullopt;
  // In a prologue or an epilogue it is still on its caller's stack.
  if (frame->bytes > 0 && !run.rule.keeps_frame_pointer) return run;
  run.rule = frame_pointer_rule(architecture);
  run.rule.switches_stacks = true;
  run.rule.skips_caller = frame->bytes == 0;
  return run;
}

}  // namespace opsample
