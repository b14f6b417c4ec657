#pragma once

#include <optional>
#include <span>
#include <vector>

#include "libsample/base/types.h"

namespace opsample {

// What one row cost in the old runs and in the new.
struct Change {
  Cost old_cost;  // the sums over each side's runs
  Cost new_cost;
  double old_mean = 0;  // weights for one run
  double new_mean = 0;
  double chance = 1;           // the p-value of the difference
  double sampling_chance = 1;  // the same, by sampling noise alone
  bool is_significant = false;

  double difference() const { return new_mean - old_mean; }
  // Nothing for what is new.
  std::optional<double> percent() const;
  bool is_zero() const { return old_cost.is_zero() && new_cost.is_zero(); }
};

// Tells changes from noise; docs/comparing.md has the method.
class NoiseModel {
 public:
  // `totals` has each run's cost, the old runs first. An event that is measured rather than sampled
  // gives the `resolution` at which it is to be judged.
  NoiseModel(std::span<const Cost> totals, std::size_t old_runs,
             std::optional<double> resolution = {});

  std::size_t old_runs() const { return old_runs_; }
  std::size_t new_runs() const { return new_runs_; }
  // Whether there are runs enough to know how much they differ by themselves.
  bool knows_spread() const { return old_runs_ + new_runs_ >= 4; }

  const Change& total() const { return total_; }
  // Takes a cost for each run.
  Change compare(std::span<const Cost> runs) const;
  // The same without the chances, which take far longer.
  Change sum_up(std::span<const Cost> runs) const;

 private:
  double chance_by_sampling(const Change& change) const;
  double chance_by_spread(const Change& change, std::span<const Cost> runs) const;

  std::size_t old_runs_;
  std::size_t new_runs_;
  std::optional<double> resolution_;
  Change total_;
};

// Marks the changes of one table that exceed noise. If the sides are alike, the chance that any of
// them or the total is marked is at most 5%.
class Significance {
 public:
  // Every change of the table must be counted before any is marked.
  void count(const Change& change);
  void mark(Change& change) const;

 private:
  double rows_ = 0;
  double size_ = 0;
};

void mark_significant(const std::vector<Change*>& changes);

}  // namespace opsample
