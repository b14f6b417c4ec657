#include "libsample/profile/growth.h"

#include <random>

#include "tests/unit/support.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

// How many samples a place gains and loses, on average, in a tick of a life of 100.
struct Habit {
  std::function<double(int)> gain;
  std::function<double(int tick, std::int64_t live)> chance_of_a_free = [](int, std::int64_t) {
    return 0;
  };
};

// Of 200 sampled lives, how many get each trend.
std::map<Trend, int> trends_of(const Habit& habit) {
  constexpr std::int64_t kDistance = 1000;
  std::mt19937 random(3);
  std::map<Trend, int> trends;
  for (int life = 0; life < 200; ++life) {
    std::vector<LevelChange> changes;
    std::int64_t live = 0;
    for (int tick = 0; tick < 100; ++tick) {
      const double mean = habit.gain(tick);
      const std::int64_t change =
          (mean > 0 ? std::poisson_distribution<std::int64_t>(mean)(random) : 0) -
          std::binomial_distribution<std::int64_t>(live,
                                                   habit.chance_of_a_free(tick, live))(random);
      live += change;
      changes.push_back({tick * 100ms + 50ms, change * kDistance, change});
    }
    ++trends[judge_growth(changes, {{0s, 10s}, true}, kDistance).trend];
  }
  return trends;
}

TEST(Growth, LeakIsFoundWhenItIsSmallOrLateOrFollowsALargeStart) {
  EXPECT_EQ(trends_of({[](int) { return 3; }})[Trend::kGrowing], 200);
  EXPECT_GE(trends_of({[](int) { return 0.3; }})[Trend::kGrowing], 185);
  EXPECT_EQ(trends_of({[](int tick) { return tick > 55 ? 3 : 0; }})[Trend::kGrowing], 200);
  EXPECT_EQ(trends_of({[](int tick) { return tick < 5 ? 5000 : 3; }})[Trend::kGrowing], 200);
}

TEST(Growth, CacheThatHasFilledIsNoLeak) {
  for (const int full : {5, 45, 70, 85})
    EXPECT_EQ(trends_of({[=](int tick) { return tick < full ? 3 : 0; }})[Trend::kSteady], 200)
        << full;
  EXPECT_EQ(trends_of({[](int tick) { return tick == 95 ? 500 : 0; }})[Trend::kGrowing], 0);
}

TEST(Growth, CacheThatTurnsOverIsNoLeak) {
  for (const double gain : {0.5, 5.0, 500.0}) {
    EXPECT_LE(trends_of({[=](int) { return gain; },
                         [](int, std::int64_t) { return 0.15; }})[Trend::kGrowing],
              1)
        << gain;
  }
}

TEST(Growth, BufferThatIsEmptiedNowAndThenIsNoLeak) {
  for (const int period : {7, 15, 30, 45, 60}) {
    const Habit habit{[](int) { return 30; },
                      [=](int tick, std::int64_t) { return tick % period == 0; }};
    EXPECT_EQ(trends_of(habit)[Trend::kGrowing], 0) << period;
  }
}

TEST(Growth, WhatIsFreedAtExitIsToldApart) {
  const Habit habit{[](int tick) { return tick < 99 ? 3 : 0; },
                    [](int tick, std::int64_t) { return tick == 99; }};
  EXPECT_EQ(trends_of(habit)[Trend::kFreedAtExit], 200);
  EXPECT_EQ(judge_growth({{50ms, 1000, 1}}, {{0s, 200ms}, true}, 1).trend, Trend::kTooShort);
}

}  // namespace
}  // namespace opsample
