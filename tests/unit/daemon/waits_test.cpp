#include <random>

#include <gtest/gtest.h>

#include "daemon/pipeline.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;
using enum ThreadState;

// One thread, whose switches are made up. Only the stacks at `address` 0 are missing.
class Switches {
 public:
  Switches()
      : pipeline_({.machine = "x86_64",
                   .stack_depth = 8,
                   .waits = WaitRules{EventIndex{0}, WaitCauses(nullptr)}},
                  {{.run = {}, .events = {{}}}, {}}, no_files_) {
    pipeline_.set_sampling(true);
    pipeline_.add({now, Renamed{kPid, kTid, "a", true}});
    pipeline_.add({now, Mapped{kPid,
                               kTid,
                               false,
                               {{RuntimeAddress{0}, RuntimeAddress{0x100}},
                                {},
                                make_image(ImageKind::kElf, "/a")}}});
  }

  void leave(std::uint64_t address, bool is_preempted = false) {
    if (address != 0)
      pipeline_.add({now, Sample{.pid = kPid,
                                 .tid = kTid,
                                 .address = RuntimeAddress{address},
                                 .stack = std::make_unique<CapturedStack>()}});
    pipeline_.add({now, Switched{kPid, kTid, Cpu{0}, true, is_preempted}});
  }
  void wake() { pipeline_.add({now, Woken{kTid}}); }
  void come_back() { pipeline_.add({now, Switched{kPid, kTid, Cpu{0}}}); }

  void finish() {
    pipeline_.advance(now);
    pipeline_.close_slice();
    const Batch batch = pipeline_.counter().take_batch();
    for (const RunningRow& row : batch.running) by_state[kRunning] += row.time;
    for (const CountRow& row : batch.counts) {
      by_state[row.key.state] += Nanoseconds(row.cost.weight);
      by_address[raw(std::ranges::find(batch.frames, row.key.frame, &FrameRow::id)->offset)] +=
          row.cost;
    }
  }

  MonotonicTime now{};
  std::map<ThreadState, Nanoseconds> by_state;
  std::map<std::uint64_t, Cost> by_address;

 private:
  static constexpr Pid kPid{5};
  static constexpr Tid kTid{5};

  Openers openers_;
  ImageFiles no_files_{openers_};
  Pipeline pipeline_;
};

TEST(Waits, EveryNanosecondHasOneStateHoweverFewStacksAreTaken) {
  std::mt19937 random(11);
  Switches thread;
  std::map<ThreadState, Nanoseconds> expected;
  std::map<std::uint64_t, double> waited;
  const auto pass = [&](ThreadState state, Nanoseconds span) {
    thread.now += span;
    expected[state] += span;
  };
  constexpr std::uint64_t kWaits = 100'000;
  for (std::uint64_t turn = 0; turn < kWaits; ++turn) {
    pass(kRunning, Nanoseconds(1 + random() % 3000));
    const MonotonicTime began = thread.now;
    const std::uint64_t address = turn % 10'000 == 0 ? 3 : 1 + turn % 2;
    const bool is_preempted = random() % 10 == 0;
    thread.leave(address, is_preempted);
    if (!is_preempted)
      pass(kUnknown, address == 3 ? 150ms : Nanoseconds(address * (1 + random() % 10'000)));
    if (!is_preempted) thread.wake();
    pass(kRunnable, Nanoseconds(random() % 1000));
    thread.come_back();
    waited[address] += static_cast<double>((thread.now - began).count());
  }
  thread.finish();
  EXPECT_EQ(thread.by_state, expected);
  std::uint64_t counted = 0;
  for (const auto& [address, cost] : thread.by_address) {
    counted += cost.samples;
    if (address != 0) {
      EXPECT_NEAR(static_cast<double>(cost.weight), waited[address],
                  waited[address] * (address == 3 ? 0.001 : 0.1));
    }
  }
  EXPECT_EQ(counted, kWaits);
}

TEST(Waits, TimeWithoutAStackIsKeptApartAndAnOpenWaitCountsToTheEnd) {
  Switches thread;
  thread.leave(0);
  thread.now += 5ms;
  thread.come_back();
  thread.leave(7);
  thread.now += 3s;
  thread.finish();
  EXPECT_EQ(thread.by_address,
            (std::map<std::uint64_t, Cost>{{0, {1, 5'000'000}}, {7, {1, 3'000'000'000}}}));
}

TEST(Waits, ThreadThatIsWokenOnItsWayToSleepOnlyWaitsForACpu) {
  Switches thread;
  thread.wake();
  thread.now += 1us;
  thread.leave(7);
  thread.now += 4ms;
  thread.come_back();
  thread.finish();
  EXPECT_EQ(thread.by_state[kRunnable], 4ms);
}

}  // namespace

}  // namespace opsample
