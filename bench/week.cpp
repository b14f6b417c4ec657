// A week of a busy 64-CPU machine, through the real counter and store, at the default size limit.

#include <deque>
#include <filesystem>
#include <numbers>
#include <random>

#include "daemon/persist/commit_queue.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/control/settings.h"
#include "libsample/elf/elf_file.h"
#include "libsample/store/session_paths.h"
#include "libsample/store/session_reader.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr int kCpus = 64;
constexpr int kHours = 7 * 24;
constexpr int kNewProcessesAnHour = 1000;
constexpr std::size_t kStacks = 50'000;
constexpr std::size_t kStacksOfAProgram = 500;
constexpr std::size_t kStacksOfAJob = 100;
constexpr std::size_t kServices = 48;  // of one thread, which stays on its CPU
constexpr std::uint64_t kRate = 997;
constexpr std::uint64_t kPeriod = 1'003'009;

struct Stack {
  CodeLocation leaf;
  CallChain chain;
};

struct Program {
  Mapping mapping;
  std::vector<Stack> stacks{};
};

struct Job {
  std::span<const Stack> stacks;  // the n-th is sampled 1/n as often as the first
  Thread thread;
};

// The other CPUs run short jobs, each until a new one takes its place.
class Machine {
 public:
  Machine(const std::string& folder, const std::string& code)
      : directory_(SessionDirectory::prepare(folder)) {
    const auto elf = ElfFile::open(open_regular(code));
    const auto text = elf ? elf->section(".text") : std::nullopt;
    if (!text) throw Error("{} has no code", code);
    while (programs_.size() < kStacks / kStacksOfAProgram)
      add_program(code, elf->build_id(), text->header);
    for (std::size_t cpu = 0; cpu < kCpus; ++cpu) running_.push_back(start(programs_[cpu]));
  }

  void run_merged_hour() {
    for (std::size_t cpu = 0; cpu < kServices; ++cpu)
      count(running_[cpu], kUnknownCpu, 3600 * kRate);
    for (int number = 0; number < kNewProcessesAnHour; ++number)
      count(replace_a_job(), kUnknownCpu, 3600 * kRate * (kCpus - kServices) / kNewProcessesAnHour);
    commit(1h);
  }

  void run_second(int second) {
    if (second * kNewProcessesAnHour % 3600 < kNewProcessesAnHour) replace_a_job();
    for (int cpu = 0; cpu < kCpus; ++cpu)
      count(running_[static_cast<std::size_t>(cpu)], Cpu{cpu}, kRate);
    commit(1s);
  }

  std::uint64_t samples = 0;
  std::uint64_t largest_size = 0;

 private:
  // Each stack branches off an earlier one, as real ones do.
  void add_program(const std::string& code, const std::string& build_id, const GElf_Shdr& text) {
    const auto image = make_image(ImageKind::kElf, fmt::format("/opt/program{}", programs_.size()));
    image->row.identity.build_id = build_id;
    Program& program = programs_.emplace_back(Program{{.range = {}, .image = image}});
    std::filesystem::create_directories(directory_.shown_path("programs"));
    std::filesystem::create_symlink(
        code, directory_.shown_path(
                  fmt::format("programs/{}", base_name(program.mapping.image->row.path))));
    const auto somewhere = [&] {
      return CodeLocation{&program.mapping, FileOffset{text.sh_offset + random_() % text.sh_size}};
    };
    while (program.stacks.size() < kStacksOfAProgram) {
      std::vector<CodeLocation> callers;
      if (!program.stacks.empty()) {
        const auto& earlier = program.stacks[random_() % program.stacks.size()].chain.callers;
        callers.assign(earlier.begin() + static_cast<std::ptrdiff_t>(random_() % 8), earlier.end());
      }
      while (callers.size() < 20) callers.insert(callers.begin(), somewhere());
      program.stacks.push_back({somewhere(), {std::move(callers)}});
    }
  }

  Job start(const Program& program) {
    Job job{program.stacks, make_stand_in(Pid{++last_pid_},
                                          std::string(base_name(program.mapping.image->row.path)))};
    job.thread.process->application = program.mapping.image;
    return job;
  }

  Job& replace_a_job() {
    const Program& program = programs_[kServices + random_() % (programs_.size() - kServices)];
    Job job = start(program);
    job.stacks = job.stacks.subspan(random_() % (kStacksOfAProgram / kStacksOfAJob) * kStacksOfAJob,
                                    kStacksOfAJob);
    return running_[kServices + static_cast<std::size_t>(last_pid_) % (kCpus - kServices)] =
               std::move(job);
  }

  void count(Job& job, Cpu cpu, std::uint64_t expected) {
    const double sum_of_shares =
        std::log(job.stacks.size()) + std::numbers::egamma;  // 1 + 1/2 + ...
    double rank = 0;
    for (const Stack& stack : job.stacks) {
      const auto taken = static_cast<std::uint64_t>(
          static_cast<double>(expected) / sum_of_shares / ++rank + chance_(random_));
      if (taken == 0) continue;
      counter_.add(counter_.key_of(EventIndex{}, job.thread, cpu, stack.leaf, &stack.chain),
                   {taken, taken * kPeriod});
      samples += taken;
    }
  }

  void commit(Nanoseconds length) {
    counter_.close_slice(now_, now_ + length, true);
    now_ += length;
    store_.commit(counter_.take_batch(), counter_);
    store_.wait();
    largest_size =
        std::max(largest_size, session_size(session_path(directory_.path(), kCurrentSession)));
  }

  SessionDirectory directory_;
  CommitQueue store_{directory_, false, std::nullopt, {Settings().max_size}};
  SampleCounter counter_{{.run = {.cpus = kCpus, .target = "a simulated week"},
                          .events = {{.name = "cpu-clock",
                                      .unit = Unit::kNanoseconds,
                                      .period = kPeriod,
                                      .frequency = kRate}}},
                         {}};
  std::deque<Program> programs_;
  std::vector<Job> running_;
  std::mt19937_64 random_{7};
  std::uniform_real_distribution<double> chance_;
  int last_pid_ = 0;
  WallTime now_ = wall_now() - kHours * 1h;
};

int run(const Arguments& arguments) {
  if (arguments.operands().size() != 2)
    throw UsageError("give a new session folder and a large program");
  Machine machine(arguments.operands()[0], arguments.operands()[1]);
  for (int hour = 1; hour < kHours; ++hour) machine.run_merged_hour();
  const MonotonicTime start = monotonic_now();
  for (int second = 0; second < 3600; ++second) machine.run_second(second);
  print(fmt::format("{} {} {}\n", machine.samples, machine.largest_size,
                    in_seconds(monotonic_now() - start)));
  return 0;
}

}  // namespace

}  // namespace opsample

int main(int argc, char** argv) {
  const opsample::Syntax syntax{
      .program = "week",
      .usage = "FOLDER PROGRAM",
      .summary =
          "Prints the samples fed, the session's largest size, and the seconds that the last hour "
          "took. Every program has PROGRAM's code, in FOLDER/programs.",
      .groups = {}};
  return opsample::run_program(argc, argv, syntax, opsample::run);
}
