// The program that `opctl --check --self-test` profiles. Its functions are exported, so that they
// keep their names when it is stripped.

#include "opctl/control/self_test/workload.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <ctime>
#include <thread>
#include <vector>

namespace {

double seconds_of(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) / 1e9;
}

// A phase ends when it has had its CPU time or, on a very busy machine, five times as long.
class Phase {
 public:
  explicit Phase(double seconds)
      : cpu_end_(seconds_of(CLOCK_THREAD_CPUTIME_ID) + seconds),
        wall_end_(seconds_of(CLOCK_MONOTONIC) + 5 * seconds) {}
  bool goes_on() const {
    return seconds_of(CLOCK_THREAD_CPUTIME_ID) < cpu_end_ &&
           seconds_of(CLOCK_MONOTONIC) < wall_end_;
  }

 private:
  double cpu_end_;
  double wall_end_;
};

// Each turn waits for the one before, so its time doesn't depend on where the loop lies in memory.
[[gnu::always_inline]] inline void spin(std::uint64_t turns, std::uint64_t value) {
#if defined(__x86_64__)
  asm volatile(".p2align 4; 1: imul %1, %1; dec %0; jnz 1b" : "+r"(turns), "+r"(value) : : "cc");
#elif defined(__aarch64__)
  asm volatile("1: mul %1, %1, %1; subs %0, %0, 1; b.ne 1b" : "+r"(turns), "+r"(value) : : "cc");
#else
  while (turns-- > 0) {
    value *= value;
    asm volatile("" : "+r"(value));
  }
#endif
}

// After a call, this keeps the call from becoming a jump, which would leave no frame.
[[gnu::always_inline]] inline void stay_on_the_stack() { asm volatile(""); }

// The kernel's function for this has a name that the self-test knows.
void ask_for_random_bytes() {
  std::array<char, 16384> bytes{};
  constexpr unsigned kDoNotWait = 1;
  for (const Phase phase(0.2); phase.goes_on();) {
    for (int i = 0; i < 8; ++i) ::syscall(SYS_getrandom, bytes.data(), bytes.size(), kDoNotWait);
  }
}

bool touch_pages() {
  const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  const std::size_t size = page * opsample::self_test::kTouchedPages;
  void* memory = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return false;
  ::madvise(memory, size, MADV_NOHUGEPAGE);
  for (std::size_t at = 0; at < size; at += page) static_cast<volatile char*>(memory)[at] = 1;
  return true;
}

}  // namespace

extern "C" {

[[gnu::noinline]] void self_test_quarter(std::uint64_t turns) { spin(turns, 3); }

[[gnu::noinline]] void self_test_three_quarters(std::uint64_t turns) { spin(3 * turns, 5); }

[[gnu::noinline]] void self_test_first_caller(std::uint64_t turns) {
  self_test_quarter(turns);
  stay_on_the_stack();
}

[[gnu::noinline]] void self_test_second_caller(std::uint64_t turns) {
  self_test_three_quarters(turns);
  stay_on_the_stack();
}

// Many short rounds, so that a change in the CPU's speed affects both functions alike. Their
// lengths vary, so that they don't fall in step with the samples.
[[gnu::noinline]] void self_test_run() {
  std::uint64_t round = 0;
  for (const Phase phase(0.8); phase.goes_on(); ++round) {
    const std::uint64_t turns = 100'000 + round * 61'803 % 100'000;
    self_test_first_caller(turns);
    self_test_second_caller(turns);
  }
}

}  // extern "C"

int main(int argc, char** argv) {
  const std::string_view job = argc == 2 ? argv[1] : "";
  if (job == "sample") {
    self_test_run();
    ask_for_random_bytes();
  } else if (job == "count") {
    if (!touch_pages()) return 1;
    self_test_quarter(opsample::self_test::kCountedTurns);
  } else if (job == "sleep") {
    std::this_thread::sleep_for(opsample::self_test::kSleep);
  } else if (job == "allocate") {
    for (std::uint64_t i = 0; i < opsample::self_test::kBlocks; ++i) {
      std::vector<char> block(opsample::self_test::kBlockSize);
      asm volatile("" : : "r"(block.data()) : "memory");
    }
  } else if (job == "call") {
    for (std::uint64_t i = 0; i < opsample::self_test::kCalls; ++i) ::syscall(SYS_getppid);
  } else if (job != "nothing") {
    return 2;
  }
  return 0;
}
