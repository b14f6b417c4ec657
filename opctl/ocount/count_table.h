#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libsample/events/topdown_models.h"
#include "opctl/ocount/counters.h"

namespace opsample {

// The counts of one stretch of time.
struct CountedRun {
  std::vector<Count> counts;
  Nanoseconds elapsed;
};

struct CountedRow {
  Count count;                     // the mean, if there were several runs
  std::optional<double> spread{};  // their standard deviation
  std::optional<double> metric{};
  std::string metric_name{};
};

struct CountTable {
  std::string target;
  std::string place_title;  // "CPU" or "Task ID"; empty if places are not told apart
  const TopDownModel* topdown = nullptr;
  std::optional<WallTime> interval_end{};
  std::size_t runs = 1;
  double seconds = 0;
  std::optional<double> seconds_spread{};
  std::vector<CountedRow> rows{};

  // Fills in the rest, from runs that counted the same events in the same places.
  void summarize(const std::vector<CountedRun>& measured);
};

std::string counts_text(const CountTable& table);
std::string counts_brief(const CountTable& table, bool has_command);  // OProfile's --brief-format
std::string counts_csv(const CountTable& table, bool with_titles);
std::string counts_json(const CountTable& table);  // on one line

}  // namespace opsample
