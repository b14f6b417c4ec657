#include "libsample/compare/noise.h"

#include <algorithm>
#include <random>

#include <gtest/gtest.h>

namespace opsample {
namespace {

constexpr std::uint64_t kPeriod = 1'000'000;
constexpr int kPairs = 1000;

// A few large rows and a long tail, as profiles have. The first has 2,000 samples.
std::vector<double> expected_samples() {
  std::vector<double> rows{2000};
  for (int rank = 1; rank < 200; ++rank) rows.push_back(3000.0 / rank / std::sqrt(rank));
  return rows;
}

struct Experiment {
  std::size_t runs = 1;  // a side
  double planted = 1;    // the factor of the first row, on the new side
  std::uint64_t new_period = kPeriod;
  double spread = 0;  // of each row from run to run, as a share
};

struct Marks {
  int any = 0;
  int first_row = 0;
};

Marks run(Experiment experiment) {
  std::mt19937_64 random(7);
  const std::vector<double> expected = expected_samples();
  Marks marks;
  for (int pair = 0; pair < kPairs; ++pair) {
    std::vector<std::vector<Cost>> rows(expected.size());
    std::vector<Cost> totals(2 * experiment.runs);
    for (std::size_t row = 0; row < rows.size(); ++row) {
      for (std::size_t run = 0; run < totals.size(); ++run) {
        const bool is_new = run >= experiment.runs;
        const std::uint64_t period = is_new ? experiment.new_period : kPeriod;
        const double mean = expected[row] * (is_new && row == 0 ? experiment.planted : 1) *
                            kPeriod / static_cast<double>(period) *
                            (1 + experiment.spread * std::normal_distribution()(random));
        const auto samples = std::poisson_distribution<std::uint64_t>(mean)(random);
        totals[run] += rows[row].emplace_back(Cost{samples, samples * period});
      }
    }
    const NoiseModel model(totals, experiment.runs);
    std::vector<Change> changes;
    changes.reserve(rows.size());
    std::vector<Change*> all;
    for (const auto& row : rows) all.push_back(&changes.emplace_back(model.compare(row)));
    mark_significant(all);
    marks.any +=
        model.total().is_significant || std::ranges::any_of(changes, &Change::is_significant) ? 1
                                                                                              : 0;
    marks.first_row += changes.front().is_significant ? 1 : 0;
  }
  testing::Test::RecordProperty("any", marks.any);
  testing::Test::RecordProperty("first_row", marks.first_row);
  return marks;
}

TEST(Noise, PairsFromOneDistributionAreRarelyMarked) { EXPECT_LE(run({}).any, 70); }

TEST(Noise, NorAreThoseAtDifferentRates) { EXPECT_LE(run({.new_period = kPeriod / 10}).any, 70); }

TEST(Noise, FifthMoreInARowOfTwoThousandIsMarked) {
  EXPECT_GE(run({.planted = 1.2}).first_row, 900);
}

TEST(Noise, SoIsAFifthLess) { EXPECT_GE(run({.planted = 0.8}).first_row, 900); }

TEST(Noise, RunsThatDifferByThemselvesFoolOnePair) { EXPECT_GE(run({.spread = 0.1}).any, 500); }

TEST(Noise, ButNotSeveralASide) { EXPECT_LE(run({.runs = 3, .spread = 0.1}).any, 70); }

TEST(Noise, SeveralRunsStillShowARealChange) {
  EXPECT_GE(run({.runs = 5, .planted = 1.5, .spread = 0.05}).first_row, 900);
}

TEST(Noise, ShortPeriodsAtTheStartOfARunAreNoEvidence) {
  const std::vector<Cost> totals(2, {1000, 1000 * kPeriod});
  EXPECT_GT(NoiseModel(totals, 1).compare(std::vector<Cost>{{10, 10}, {1, kPeriod}}).chance, 0.5);
}

}  // namespace

}  // namespace opsample
