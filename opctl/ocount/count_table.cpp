#include "opctl/ocount/count_table.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "libsample/events/ratios.h"

namespace opsample {
namespace {

template <class Measure>
std::pair<double, std::optional<double>> mean_and_spread(const std::vector<CountedRun>& runs,
                                                         Measure measure) {
  const auto count = static_cast<double>(runs.size());
  double mean = 0;
  for (const CountedRun& run : runs) mean += measure(run) / count;
  double squares = 0;
  for (const CountedRun& run : runs) squares += std::pow(measure(run) - mean, 2);
  return {mean, runs.size() > 1 ? std::optional(std::sqrt(squares / (count - 1))) : std::nullopt};
}

// `neighbours` are the rows of the same CPU or thread.
void add_metric(CountedRow& row, const std::vector<CountedRow*>& neighbours, double seconds) {
  const Count& count = row.count;
  const std::string& name = count.event->name;
  const auto divide_by = [&](std::string_view other, double scale, std::string_view what) {
    for (const CountedRow* candidate : neighbours) {
      const Count& below = candidate->count;
      if (below.event->name != other || !below.problem.empty() || below.value == 0 ||
          below.event->kernel != count.event->kernel || below.event->user != count.event->user) {
        continue;
      }
      row.metric = scale * count.value / below.value;
      row.metric_name = what;
    }
  };
  if (count.event->is_clock()) {
    row.metric = count.value / 1e9 / seconds;
    row.metric_name = "CPUs used";
  }
  if (name == "cycles") divide_by("task-clock", 1, "GHz");
  if (name.starts_with("stalled-cycles")) divide_by("cycles", 100, "% of cycles");
  for (const Ratio& ratio : kRatios) {
    if (name != ratio.numerator) continue;
    divide_by(ratio.denominator, ratio.is_percent ? 100 : 1,
              ratio.is_percent ? "% of " + std::string(ratio.denominator) : "IPC");
  }
}

}  // namespace

void CountTable::summarize(const std::vector<CountedRun>& measured) {
  runs = measured.size();
  std::tie(seconds, seconds_spread) =
      mean_and_spread(measured, [](const CountedRun& run) { return in_seconds(run.elapsed); });
  rows.clear();
  for (std::size_t i = 0; i < measured.front().counts.size(); ++i) {
    CountedRow& row = rows.emplace_back(CountedRow{measured.front().counts[i]});
    std::tie(row.count.value, row.spread) =
        mean_and_spread(measured, [&](const CountedRun& run) { return run.counts.at(i).value; });
    row.count.running_share = mean_and_spread(measured, [&](const CountedRun& run) {
                                return run.counts[i].running_share;
                              }).first;
    for (const CountedRun& run : measured)
      row.count.problem = std::max(row.count.problem, run.counts[i].problem);
  }
  std::map<decltype(Count::place), std::vector<CountedRow*>> by_place;
  for (CountedRow& row : rows) by_place[row.count.place].push_back(&row);
  for (CountedRow& row : rows) {
    if (row.count.problem.empty()) add_metric(row, by_place[row.count.place], seconds);
  }
}

}  // namespace opsample
