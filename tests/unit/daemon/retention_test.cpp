#include <sys/resource.h>

#include <csignal>
#include <random>

#include "daemon/persist/commit_queue.h"
#include "libsample/profile/load_profile.h"
#include "libsample/profile/session_source.h"
#include "libsample/store/session_reader.h"
#include "tests/unit/support.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr std::uint64_t kLimit = 4 << 20;

// Short-lived processes of three programs in random stacks, through the real counter and store.
class Machine {
 public:
  explicit Machine(StoreLimits limits = {kLimit})
      : store_(directory_, false, std::nullopt, limits) {
    for (const char* path : {"/a", "/b", "/c"})
      programs_.push_back({.range = {}, .image = make_image(ImageKind::kElf, path)});
  }

  void run_for_a_second(int samples = 300, std::uint64_t addresses = 50, int depth = 12) {
    const Mapping& program = programs_[random_() % programs_.size()];
    Thread thread = make_stand_in(Pid{++last_pid_}, "brief");
    thread.process->application = program.image;
    for (int sample = 0; sample < samples; ++sample) {
      CallChain chain;
      for (int level = 0; level < depth; ++level)
        chain.callers.push_back({&program, FileOffset{random_() % 3}});
      const FileOffset offset{random_() % addresses};
      counter_.add({.cpu = static_cast<Cpu>(random_() % 4), .period = 7},
                   sample % 5 == 0 ? lasting_ : thread, {&program, offset}, &chain);
      taken[{program.image->row.path, offset}] += {1, 7};
    }
    counter_.close_slice(now_, now_ + 1s, true);
    now_ += 1s;
    store_.commit(counter_.take_batch(), counter_);
    store_.wait();
  }

  void sample_once(Thread& thread) {
    counter_.add({.period = 7}, thread, {&programs_.front(), FileOffset{}}, nullptr);
  }

  void give_executable(Process& process) {
    process.application = programs_.front().image;
    process.row_is_stale = true;
  }

  std::string file() const { return folder_ / "s/current.db"; }

  std::map<std::pair<std::string, FileOffset>, Cost> taken;

 private:
  TestFolder folder_;
  SessionDirectory directory_ = SessionDirectory::prepare(folder_ / "s");
  CommitQueue store_;
  SampleCounter counter_{{.run = {}, .events = {{.name = "cpu-clock"}}}, {}};
  std::vector<Mapping> programs_;
  Thread lasting_ = make_stand_in(Pid{1}, "lasting");
  std::mt19937 random_{5};
  int last_pid_ = 1;
  WallTime now_{24h};
};

TEST(Retention, SessionStaysWithinItsLimitWithEverySampleAtItsPlace) {
  Machine machine;
  for (int second = 0; second < 250; ++second) {
    machine.run_for_a_second();
    ASSERT_LE(session_size(machine.file()), kLimit / 2) << second;
  }
  Selection everything;
  for (const Detail detail :
       {Detail{}, Detail{.threads = true, .cpus = true, .stacks = true, .times = true}}) {
    const Profile profile =
        load_profile({std::make_shared<SessionSource>(machine.file())}, everything, detail);
    decltype(machine.taken) stored;
    std::uint64_t of_the_lasting = 0;
    std::set<StackEnding> endings;
    for (const Entry& entry : profile.entries) {
      stored[{entry.site->image->row.path, entry.site->offset}] += entry.cost;
      if (entry.task->pid == Pid{1}) of_the_lasting += entry.cost.samples;
      if (entry.callers != nullptr) endings.insert(entry.callers->ending);
    }
    EXPECT_EQ(stored, machine.taken);
    EXPECT_EQ(of_the_lasting, 250U * 60);
    EXPECT_EQ(endings, detail.stacks ? (std::set{StackEnding::kWhole, StackEnding::kAged})
                                     : std::set<StackEnding>{});
  }
}

TEST(Retention, TotalsByApplicationStayThoseOfTheProcesses) {
  Machine machine;
  // A process whose executable is learnt only after its first samples have been added up.
  Thread late = make_stand_in(Pid{-2}, "late/1");
  for (int second = 0; second < 700; ++second) {
    if (second == 500) machine.give_executable(*late.process);
    machine.sample_once(late);
    // The addresses that never repeat make the oldest samples expire.
    machine.run_for_a_second(second < 600 ? 20 : 300, second < 600 ? 50 : 1 << 30, 0);
    if (second % 50 != 49 || second < 400) continue;
    ASSERT_TRUE(SessionReader(machine.file()).has_application_totals()) << second;
    const auto totals = [&](bool joins_processes) {
      const Profile profile = load_profile({std::make_shared<SessionSource>(machine.file())},
                                           Selection{}, {.joins_processes = joins_processes});
      std::map<std::tuple<std::string, std::string, FileOffset>, Cost> sums;
      for (const Entry& entry : profile.entries) {
        sums[{entry.task->application->row.path, entry.site->image->row.path,
              entry.site->offset}] += entry.cost;
      }
      return sums;
    };
    ASSERT_EQ(totals(true), totals(false)) << second;
  }
  EXPECT_GT(summarize(SessionReader(machine.file())).lost, 0U);
}

// While it lives no file of this process grows, as on a full disk.
class FullDisk {
 public:
  FullDisk() {
    ::getrlimit(RLIMIT_FSIZE, &usual_);
    const rlimit none{0, usual_.rlim_max};
    ::setrlimit(RLIMIT_FSIZE, &none);
  }
  FullDisk(const FullDisk&) = delete;
  FullDisk& operator=(const FullDisk&) = delete;
  ~FullDisk() {
    ::setrlimit(RLIMIT_FSIZE, &usual_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  sighandler_t handler_ = std::signal(SIGXFSZ, SIG_IGN);
  rlimit usual_{};
};

TEST(Retention, WhatALongFullDiskCannotHoldIsCountedAsLostAndMakesNoRows) {
  constexpr std::size_t kWaiting = 5000;
  Machine machine({.waiting_rows = kWaiting});
  machine.run_for_a_second();
  {
    const FullDisk full;
    for (int second = 0; second < 30; ++second) machine.run_for_a_second();
  }
  for (int second = 0; second < 3; ++second) machine.run_for_a_second();
  const SessionSummary resumed = summarize(SessionReader(machine.file()));
  EXPECT_EQ(resumed.samples + resumed.lost, 34U * 300);
  EXPECT_GE(resumed.lost, 25U * 300);
  EXPECT_LT(SessionReader(machine.file()).rows<StackRow>().size(), 3 * kWaiting);

  machine.run_for_a_second();
  EXPECT_EQ(summarize(SessionReader(machine.file())).samples, resumed.samples + 300);
}

TEST(Retention, AddressesThatNeverRepeatCostOnlyTheOldestSamples) {
  constexpr int kRate = 1000;
  Machine machine;
  for (int second = 1; second <= 100; ++second) {
    machine.run_for_a_second(kRate, 1 << 30, 0);
    ASSERT_LE(session_size(machine.file()), kLimit / 2) << second;
    const SessionSummary summary = summarize(SessionReader(machine.file()));
    ASSERT_EQ(summary.samples + summary.lost, second * kRate);
    ASSERT_GE(summary.samples, std::min(second, 6) * kRate) << second;
  }
}

}  // namespace
}  // namespace opsample
