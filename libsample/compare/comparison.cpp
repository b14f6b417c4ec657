#include "libsample/compare/comparison.h"

#include <algorithm>
#include <cmath>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/compare/match_code.h"

namespace opsample {
namespace {

void mark_rows(std::span<ChangedRow> rows) {
  std::vector<Change*> changes;
  for (ChangedRow& row : rows) changes.insert(changes.end(), {&row.self, &row.inclusive});
  mark_significant(changes);
}

std::string event_names(const Profile& side) {
  std::vector<std::string> names;
  for (const Column& event : side.columns) names.push_back(event.row.name);
  return join(names, ", ");
}

}  // namespace

Change ComparedEvent::compare(CostsView costs) const {
  if (costs.empty()) return {};
  return noise.compare(costs.subspan(first_column, noise.old_runs() + noise.new_runs()));
}

Change ComparedEvent::sum_up(CostsView costs) const {
  return noise.sum_up(costs.subspan(first_column, noise.old_runs() + noise.new_runs()));
}

Destinations::Parts ComparedEvent::parts_of(const Destinations& destinations) const {
  Destinations::Parts parts = destinations.of(first_column + noise.old_runs(), noise.new_runs());
  return parts.empty() ? destinations.of(first_column, noise.old_runs()) : parts;
}

Comparison::Comparison(Profile old_side, Profile new_side, SourceFiles& sources)
    : old_(std::move(old_side)), new_(std::move(new_side)), lines_(sources) {
  match_code(old_, new_, lines_);
  for (Caller& caller : new_.callers)
    caller.index += static_cast<std::uint32_t>(old_.callers.size());
  joined_.runs = new_.runs;
  joined_.entries.reserve(old_.entries.size() + new_.entries.size());
  for (std::size_t in_new = 0; in_new < new_.columns.size(); ++in_new) {
    for (std::size_t in_old = 0; in_old < old_.columns.size(); ++in_old) {
      if (old_.columns[in_old].row.name == new_.columns[in_new].row.name) add_event(in_old, in_new);
    }
  }
  if (events_.empty()) {
    throw Error("the old side has {} and the new side {}; record both with the same event",
                event_names(old_), event_names(new_));
  }
  // That nothing is live on either side is an answer.
  if (joined_.entries.empty() && !row_of(events_.front()).is_level())
    throw Error("no samples match on either side; select less strictly. `opreport` shows them all");
}

void Comparison::add_event(std::size_t in_old, std::size_t in_new) {
  const std::size_t first_column = joined_.columns.size();
  Costs totals = add_columns(old_, in_old);
  const std::size_t old_runs = totals.size();
  std::ranges::copy(add_columns(new_, in_new), std::back_inserter(totals));
  const Column& event = new_.columns[in_new];
  std::optional<double> resolution;
  if (event.shows_time)
    resolution = static_cast<double>(
        std::max({kWaitResolution, event.row.period, old_.columns[in_old].row.period}));
  // That bounds the variance of sampled bytes, whatever the blocks' sizes.
  if (event.row.is_of_heap() && event.row.unit == Unit::kBytes)
    resolution = static_cast<double>(std::max(event.row.period, old_.columns[in_old].row.period));
  events_.push_back({in_old, in_new, first_column, NoiseModel(totals, old_runs, resolution)});
}

Costs Comparison::add_columns(const Profile& side, std::size_t event) {
  std::map<std::uint32_t, std::size_t> columns;
  for (const std::uint32_t run : side.columns[event].runs) columns.emplace(run, columns.size());
  Costs totals(std::max<std::size_t>(columns.size(), 1));
  for (Entry entry : side.entries) {
    if (entry.column != event) continue;
    totals[columns[entry.run]] += entry.cost;
    entry.column = joined_.columns.size() + columns[entry.run];
    joined_.entries.push_back(entry);
  }
  joined_.columns.insert(joined_.columns.end(), totals.size(), {side.columns[event].row});
  return totals;
}

std::vector<ChangedRow> compare_rows(const Profile& joined, const ComparedEvent& event,
                                     const Grouping& grouping) {
  std::vector<Row> sums = aggregate(joined, grouping);
  sort_rows(sums, {}, false);
  std::vector<ChangedRow> rows;
  for (const Row& sum : sums) {
    ChangedRow row{sum.key, event.compare(sum.costs), event.compare(sum.inclusive), 0,
                   event.parts_of(sum.destinations)};
    if (!row.ranking().is_zero()) rows.push_back(std::move(row));
  }
  mark_rows(rows);
  std::ranges::stable_sort(rows, std::greater{}, [](const ChangedRow& row) {
    return std::abs(row.ranking().difference());
  });
  return rows;
}

ComparedTree::ComparedTree(const CallTree& tree, const ComparedEvent& event)
    : tree_(tree), event_(event) {
  for (CallTree::Node node = 1; node < tree.size(); ++node) {
    if (tree.has_own_cost(node)) significance_.count(event.sum_up(tree.self(node)));
    significance_.count(event.sum_up(tree.inclusive(node)));
  }
}

ChangedRow ComparedTree::row(CallTree::Node node) const {
  if (node == CallTree::kRoot) return {{}, {}, event_.noise.total()};
  ChangedRow row{tree_.key(node), event_.compare(tree_.self(node)),
                 event_.compare(tree_.inclusive(node)), 0,
                 event_.parts_of(tree_.destinations(node))};
  significance_.mark(row.self);
  significance_.mark(row.inclusive);
  return row;
}

}  // namespace opsample
