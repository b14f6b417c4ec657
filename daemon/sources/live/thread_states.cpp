#include "daemon/sources/live/thread_states.h"

#include <array>

#include "daemon/sources/live/proc_files.h"
#include "daemon/sources/wait_causes.h"
#include "libsample/base/format.h"
#include "libsample/base/task_state.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

// The stack pointer and the program counter, by asm/perf_regs.h.
#if defined(__aarch64__)
constexpr std::uint64_t kKnownRegisters = std::uint64_t{3} << 31;
#else
constexpr std::uint64_t kKnownRegisters = std::uint64_t{3} << 7;
#endif

// The file ends with those two registers, and no others are told.
void read_stack(Sample& sample, std::uint32_t bytes) {
  const std::string call = read_task_file(sample.tid, "syscall");
  const std::vector<std::string_view> words = split(trim(call), ' ');
  if (words.size() < 3) return;
  const std::array registers{parse_unsigned(words[words.size() - 2]).value_or(0),
                             parse_unsigned(words.back()).value_or(0)};
  const RuntimeAddress top{registers[0]};
  const std::string memory = read_memory(sample.tid, {top, top + bytes});
  if (memory.empty() || read_task_file(sample.tid, "syscall") != call) return;
  sample.address = RuntimeAddress{registers[1]};
  sample.stack = std::make_unique<CapturedStack>();
  CapturedStack& stack = *sample.stack;
  stack.register_mask = kKnownRegisters;
  stack.registers = {reinterpret_cast<const char*>(registers.data()), sizeof registers};
  stack.memory = memory;
  stack.copy_is_full = memory.size() == bytes;
  stack.keep();
}

}  // namespace

std::optional<Record> find_thread_state(Pid pid, Tid tid, std::uint32_t stack_bytes) {
  // Whatever the thread does from this moment on is applied over what is read below.
  const MonotonicTime time = monotonic_now();
  const auto state = task_state_in(read_task_file(tid, fmt::format("task/{}/stat", raw(tid))));
  if (!state || std::string_view("RSDTt").find(*state) == std::string_view::npos)
    return std::nullopt;
  FoundInState found{ThreadState::kRunning,
                     std::make_unique<Sample>(Sample{.pid = pid, .tid = tid})};
  if (state != 'R') {
    found.state = cause_by_name(read_task_file(tid, "wchan")).value_or(ThreadState::kUnknown);
    // Only its stack tells a lock from a pool's condition.
    constexpr std::uint32_t kEnoughToTell = 2048;
    const bool is_lock = found.state == ThreadState::kLock;
    if (stack_bytes > 0 || is_lock) read_stack(*found.place, std::max(stack_bytes, kEnoughToTell));
    if (is_lock && !found.place->stack) found.state = ThreadState::kUnknown;
  }
  return Record{time, std::move(found)};
}

}  // namespace opsample
