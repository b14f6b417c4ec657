#include "opctl/ocount/counted_topdown.h"

#include <algorithm>
#include <map>
#include <set>

#include "libsample/base/format.h"

namespace opsample {
namespace {

// Counters take turns every few milliseconds, so less than this may be one phase of the program.
constexpr Nanoseconds kLeastCountingTime = std::chrono::milliseconds(20);
constexpr double kLeastRunningShare = 0.2;

CountedTopDown topdown_at(std::optional<int> place, const CountTable& table) {
  std::vector<double> counts;
  for (const TopDownEvent& event : table.topdown->events) {
    const std::string name = name_of(*table.topdown, event);
    const auto row = std::ranges::find_if(table.rows, [&](const CountedRow& each) {
      return each.count.place == place && each.count.event->name == name;
    });
    if (row == table.rows.end() || !row->count.problem.empty())
      return {place, {}, fmt::format("{} was not counted", name)};
    if (row->count.running < kLeastCountingTime)
      return {place, {}, "the events were counted for under 20 ms of CPU time; count for longer"};
    if (row->count.running_share < kLeastRunningShare)
      return {place, {}, "the events had counters for under a fifth of the time; count fewer"};
    counts.push_back(row->count.value);
  }
  const auto shares = topdown_shares(*table.topdown, counts);
  return {place, shares, shares ? "" : std::string(kTopDownContradicts)};
}

}  // namespace

std::vector<CountedTopDown> topdown_of(const CountTable& table) {
  if (table.topdown == nullptr) return {};
  std::set<std::optional<int>> places;
  for (const CountedRow& row : table.rows) places.insert(row.count.place);
  std::vector<CountedTopDown> all;
  for (const std::optional<int> place : places) all.push_back(topdown_at(place, table));
  return all;
}

}  // namespace opsample
