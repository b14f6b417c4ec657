#include "libsample/profile/time_range.h"

#include <random>

#include <gtest/gtest.h>

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr WallTime kMidnight{std::chrono::days(20'000)};

TEST(Moment, TimeOfDayIsOnTheDayNearestTheRecording) {
  const TimeSpan across{kMidnight - 10min, kMidnight + 10min};
  const auto at = [](const char* text, TimeSpan recording) {
    return Moment::parse(text, "").within(recording) - kMidnight;
  };
  EXPECT_EQ(at("23:55Z", across), -5min);
  EXPECT_EQ(at("23:00z", across), -1h);
  EXPECT_EQ(at(" 0:30:00.25 UTC", across), 30min + 250ms);
  EXPECT_EQ(at("12:00Z", {kMidnight - 72h, kMidnight + 1h}), -12h);
}

TEST(Moment, NowAndAgoGoByTheClockAndNotByTheRecording) {
  const TimeSpan long_ago{kMidnight, kMidnight + 1h};
  for (const auto& [text, age] : {std::pair("Now", 0min), std::pair("5m ago", 5min)}) {
    const WallTime before = wall_now();
    const WallTime moment = Moment::parse(text, "").within(long_ago);
    EXPECT_GE(moment, before - age);
    EXPECT_LE(moment, wall_now() - age);
  }
}

TEST(TimeRange, NeighbouringRangesTakeEachSliceOnce) {
  std::mt19937 random(3);
  std::vector<SliceRow> slices;
  WallTime end = kMidnight;
  for (int id = 1; id <= 50; ++id) {
    const WallTime start = end + random() % 2 * 1s;
    end = start + (1 + random() % 1000) * 1ms;
    slices.push_back({SliceId{id}, {}, start, end});
  }
  for (int round = 0; round < 200; ++round) {
    const Moment cut = Moment::at(kMidnight + 3s + random() % 30'000 * 1ms);
    const ChosenSlices before = choose_slices(slices, {.until = cut}, {kMidnight, end});
    const ChosenSlices after = choose_slices(slices, {.since = cut}, {kMidnight, end});
    EXPECT_EQ(before.slices.size() + after.slices.size(), slices.size());
    EXPECT_EQ(before.span.end, after.span.start);
  }
}

}  // namespace

}  // namespace opsample
