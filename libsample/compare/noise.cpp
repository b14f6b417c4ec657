#include "libsample/compare/noise.h"

#include <algorithm>
#include <cmath>

#include <boost/math/special_functions/beta.hpp>

namespace opsample {
namespace {

constexpr double kChanceForTheTotal = 0.01;
constexpr double kChanceForAllRows = 0.04;

double weight_of(Cost cost) { return static_cast<double>(cost.weight); }
double period_of(Cost cost) {
  return cost.samples == 0 ? 0 : weight_of(cost) / static_cast<double>(cost.samples);
}

// The chance of at least `hits` in `hits + misses` tries.
double binomial_tail(double hits, double misses, double share) {
  return hits <= 0 ? 1 : boost::math::ibeta(hits, misses + 1, share);
}

}  // namespace

std::optional<double> Change::percent() const {
  return old_mean == 0 ? std::nullopt : std::optional(100 * difference() / old_mean);
}

NoiseModel::NoiseModel(std::span<const Cost> totals, std::size_t old_runs,
                       std::optional<double> resolution)
    : old_runs_(old_runs), new_runs_(totals.size() - old_runs), resolution_(resolution) {
  total_ = compare(totals);
  total_.is_significant = total_.chance <= kChanceForTheTotal;
}

Change NoiseModel::sum_up(std::span<const Cost> runs) const {
  Change change;
  for (std::size_t run = 0; run < runs.size(); ++run)
    (run < old_runs_ ? change.old_cost : change.new_cost) += runs[run];
  change.old_mean = weight_of(change.old_cost) / static_cast<double>(old_runs_);
  change.new_mean = weight_of(change.new_cost) / static_cast<double>(new_runs_);
  return change;
}

Change NoiseModel::compare(std::span<const Cost> runs) const {
  Change change = sum_up(runs);
  if (change.difference() == 0) return change;
  change.chance = change.sampling_chance = chance_by_sampling(change);
  if (knows_spread()) change.chance = std::max(change.chance, chance_by_spread(change, runs));
  return change;
}

// A two-sided binomial test. If the row costs the same on both sides, each of its samples falls on
// the old or the new side with a chance that depends only on their sampling rates and numbers of
// runs.
double NoiseModel::chance_by_sampling(const Change& change) const {
  // In frequency mode the period varies. A row whose few samples had short periods would seem more
  // precise than it is, so the period is taken to be at least the mean of the whole side.
  double old_period = std::max(period_of(change.old_cost), period_of(total_.old_cost));
  double new_period = std::max(period_of(change.new_cost), period_of(total_.new_cost));
  if (resolution_) old_period = new_period = *resolution_;
  if (old_period == 0) old_period = new_period;
  if (new_period == 0) new_period = old_period;
  if (old_period == 0) return 1;

  const double old_samples = weight_of(change.old_cost) / old_period;
  const double new_samples = weight_of(change.new_cost) / new_period;
  const double old_rate = static_cast<double>(old_runs_) / old_period;
  const double new_rate = static_cast<double>(new_runs_) / new_period;
  const double rates = old_rate + new_rate;
  return std::min(1.0, 2 * (change.difference() > 0
                                ? binomial_tail(new_samples, old_samples, new_rate / rates)
                                : binomial_tail(old_samples, new_samples, old_rate / rates)));
}

// Student's t-test.
double NoiseModel::chance_by_spread(const Change& change, std::span<const Cost> runs) const {
  double squares = 0;
  for (std::size_t run = 0; run < runs.size(); ++run)
    squares +=
        std::pow(weight_of(runs[run]) - (run < old_runs_ ? change.old_mean : change.new_mean), 2);
  const auto freedom = static_cast<double>(runs.size() - 2);
  const double scaled =
      squares * (1 / static_cast<double>(old_runs_) + 1 / static_cast<double>(new_runs_));
  return boost::math::ibeta(freedom / 2, 0.5, scaled / (scaled + std::pow(change.difference(), 2)));
}

void Significance::count(const Change& change) {
  rows_ += change.is_zero() ? 0 : 1;
  size_ += change.old_mean + change.new_mean;
}

// Bonferroni's rule, with half of the chance shared out evenly and half by size, so that thousands
// of tiny rows don't hide a change in a large one.
void Significance::mark(Change& change) const {
  if (size_ == 0) return;
  const double part = (1 / rows_ + (change.old_mean + change.new_mean) / size_) / 2;
  change.is_significant = change.chance <= kChanceForAllRows * part;
}

void mark_significant(const std::vector<Change*>& changes) {
  Significance significance;
  for (const Change* change : changes) significance.count(*change);
  for (Change* change : changes) significance.mark(*change);
}

}  // namespace opsample
