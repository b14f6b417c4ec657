#include "libsample/profile/growth.h"

#include <algorithm>
#include <cmath>

namespace opsample {
namespace {

constexpr Nanoseconds kShortestLife = std::chrono::milliseconds(600);
constexpr std::size_t kSteps = 4;  // of the second half; the first is left to start-up
constexpr std::int64_t kFewestSamples = 4;
constexpr std::int64_t kSamplesForEveryStep = 24;  // with these, hardly any step is empty by chance

struct Level {
  Nanoseconds time{};
  std::int64_t bytes = 0;
  std::int64_t samples = 0;
};

std::vector<Level> levels_of(const std::vector<LevelChange>& changes) {
  std::vector<Level> levels{{Nanoseconds::min()}};
  for (const LevelChange& change : changes) {
    if (change.time != levels.back().time)
      levels.push_back({change.time, levels.back().bytes, levels.back().samples});
    levels.back().bytes += change.bytes;
    levels.back().samples += change.samples;
  }
  return levels;
}

// The one that holds at a time.
auto level_at(const std::vector<Level>& levels, Nanoseconds time) {
  return std::ranges::upper_bound(levels, time, {}, &Level::time) - 1;
}

// The lowest level from `time` on: memory that is never given back. Peaks and churn don't raise it.
const Level& floor_from(const std::vector<Level>& levels, Nanoseconds time) {
  return *std::ranges::min_element(level_at(levels, time), levels.end(), {}, &Level::bytes);
}

// How far the floor can rise from sampling noise alone, in a heap that frees as much as it
// allocates.
double drift_from(const std::vector<Level>& levels, Nanoseconds time, std::uint64_t distance) {
  // The lowest of several readings lies up to two deviations down, and the last up to two up.
  constexpr double kDeviations = 4;
  double highest = 0;
  double squared_falls = 0;
  for (auto level = level_at(levels, time); level + 1 != levels.end(); ++level) {
    squared_falls += std::pow(std::max<std::int64_t>(level->samples - (level + 1)->samples, 0), 2);
    highest = std::max(highest, static_cast<double>(level->samples));
  }
  // Such a heap rises as much as it falls. Two readings of it differ at most as two counts do.
  const double variance = 2 * std::min(squared_falls, highest);
  return kDeviations * static_cast<double>(distance) * std::sqrt(variance);
}

}  // namespace

// The first half of the process's life is ignored, as start-up. Growth is how far the last level is
// above the floor of the second half, and counts only if it exceeds sampling noise. It looks like a
// leak if the floor rose in both the third and the last quarter and, given enough samples, was
// still rising in the last eighth.
Growth judge_growth(const std::vector<LevelChange>& changes, HeapSpan life,
                    std::uint64_t distance) {
  if (life.time.length() < kShortestLife) return {Trend::kTooShort};
  const Nanoseconds step = life.time.length() / (2 * kSteps);
  const Nanoseconds middle = life.time.start + kSteps * step;
  std::vector<Level> levels = levels_of(changes);
  const std::int64_t left = levels.back().bytes;
  if (life.has_ended) {
    // If most of the memory was freed at exit, ignore what follows the highest level of the last
    // step.
    const auto top = std::ranges::max_element(level_at(levels, life.time.end - step), levels.cend(),
                                              {}, &Level::bytes);
    if (2 * left < top->bytes) levels.erase(top + 1, levels.end());
  }
  const Level& last = levels.back();
  const Level& first = floor_from(levels, middle);
  Growth growth{Trend::kSteady, last.bytes - first.bytes, {middle, life.time.end}};
  growth.reached = last.bytes;
  const auto below = std::find_if(levels.rbegin(), levels.rend(), [&](const Level& level) {
    return level.bytes < last.bytes - last.bytes / 50;
  });
  if (below != levels.rend() && below != levels.rbegin()) growth.rose_until = below.base()->time;
  if (growth.bytes <= 0 ||
      static_cast<double>(growth.bytes) <= drift_from(levels, middle, distance))
    return growth;

  const auto rise_from = [&](std::size_t steps) {
    return last.bytes - floor_from(levels, middle + steps * step).bytes;
  };
  const std::int64_t late = rise_from(kSteps / 2);
  const bool has_many = last.samples - first.samples >= kSamplesForEveryStep;
  // A buffer that is emptied now and then has only risen since the last time.
  const bool has_collapsed =
      2 * first.bytes < level_at(levels, middle)->bytes && 2 * first.bytes < growth.bytes;
  const bool is_steady = !has_collapsed && last.samples >= kFewestSamples && late < growth.bytes &&
                         8 * late >= growth.bytes &&
                         (!has_many || 32 * rise_from(kSteps - 1) >= growth.bytes);
  const bool is_freed = 2 * left < last.bytes;
  if (is_steady) {
    growth.trend = is_freed ? Trend::kFreedAtExit : Trend::kGrowing;
  } else if (!is_freed && (!has_many || rise_from(kSteps - 1) > 0)) {
    growth.trend = Trend::kUnclear;
  }
  return growth;
}

}  // namespace opsample
