#include "opreport/diff/diff_report.h"

#include <algorithm>
#include <cmath>

#include <absl/container/flat_hash_set.h>

#include "libsample/base/error.h"
#include "libsample/profile/waits.h"
#include "libsample/render/labels.h"
#include "opreport/call_reports.h"

namespace opsample {
namespace {

bool reaches(const Change& change, const Change& total, double threshold) {
  return !change.is_zero() && 100 * std::max(change.old_mean, change.new_mean) >=
                                  threshold * std::max(total.old_mean, total.new_mean);
}

DiffTable tree_table(const CallTree& tree, const ComparedEvent& event, double threshold,
                     const Layout& layout) {
  const auto change_of = [&](CallTree::Node node) { return event.sum_up(tree.inclusive(node)); };
  const auto rank = [&](CallTree::Node node) { return std::abs(change_of(node).difference()); };
  const auto children_of = [&](CallTree::Node parent) {
    std::vector<CallTree::Node> children = tree.children(parent, [&](CallTree::Node node) {
      return reaches(change_of(node), event.noise.total(), threshold);
    });
    std::ranges::stable_sort(children, std::greater{}, rank);
    return children;
  };
  std::vector<ListedNode> nodes;
  walk_tree(children_of, [&](ListedNode row) { nodes.push_back(row); });
  const auto rest = cut_to_highest(nodes, layout.presentation.rows.value_or(nodes.size()), rank);
  const ComparedTree compared(tree, event);
  DiffTable table{event};
  for (const auto& [node, depth] : nodes) table.rows.emplace_back(compared.row(node)).depth = depth;
  for (const auto& [node, depth] : rest) table.rest.emplace_back(compared.row(node)).depth = depth;
  return table;
}

// A longer run has longer idle waits, and that is no news.
void put_idle_waits_last(DiffTable& table, const Profile& joined, const Grouping& grouping) {
  Profile waits;
  waits.columns = {joined.columns[table.event.first_column]};
  const std::size_t runs = table.event.noise.old_runs() + table.event.noise.new_runs();
  for (Entry entry : joined.entries) {
    if (std::exchange(entry.column, 0) - table.event.first_column < runs)
      waits.entries.push_back(entry);
  }
  const Profile ranked = with_work_first(waits);
  const Costs total = ranked.total();
  absl::flat_hash_set<RowKey> idle;
  for (const Row& row : aggregate(ranked, grouping)) {
    if (is_idle_row(row.ranking(), total)) idle.insert(row.key);
  }
  const auto last = std::ranges::stable_partition(
      table.rows, [&](const ChangedRow& row) { return !idle.contains(row.key); });
  table.first_idle = table.rows.size() - last.size();
}

// In the order of --sort; OProfile's layout goes by the new side's figures.
void reorder(std::vector<ChangedRow>& rows, const Layout& layout) {
  const auto costs_of = [](const ChangedRow& row) {
    return Costs{row.ranking().new_cost, row.ranking().old_cost};
  };
  if (!layout.sort_keys.empty()) {
    std::ranges::stable_sort(rows, [&](const ChangedRow& a, const ChangedRow& b) {
      return comes_before(a.key, costs_of(a), b.key, costs_of(b), layout.sort_keys);
    });
  }
  if (layout.reverse) std::ranges::reverse(rows);
}

std::string row_name(const RowKey& key, const Grouping& grouping) {
  if (key.line.is_known()) return line_label(key.line, false);
  if (key.function != nullptr) return frame_label(*key.function);
  return key.image != nullptr ? image_label(*key.image, false) : group_label(key, grouping);
}

}  // namespace

Layout layout_for_comparison(Layout layout, const ComparisonRequest& request) {
  if (layout.view == View::kCallGraph)
    throw UsageError("-c can't be compared; use --tree or --tree=callers");
  if (layout.view == View::kTimeline)
    throw UsageError("--timeline shows one side; leave out the comparison");
  if (layout.view == View::kThreads)
    throw UsageError("--threads shows one side; compare with --wall --group-by=thread,cause");
  if (layout.view == View::kLeaks)
    throw UsageError("--leaks shows one side; compare with --lines --event=heap-live");
  if (layout.grouping.address)
    throw UsageError("addresses differ between builds; compare by --lines in place of -d");
  if (layout.format == Format::kPprof || layout.format == Format::kCallgrind)
    throw UsageError(
        "this format holds no comparison; export each side, or write a flame graph with -o "
        "diff.svg");
  if (layout.is_of_operations) layout.view = View::kColumns;
  layout.grouping.by_name = true;  // ids differ from run to run
  if (request.is_braced && layout.sort_keys.empty()) layout.sort_keys = {SortKey::kSamples};
  return layout;
}

DiffReport make_diff_report(const ComparisonRequest& request, const Comparison& comparison,
                            const Layout& layout, SourceFiles& sources) {
  const Profile& joined = comparison.joined();
  const double threshold = request.new_side.threshold;
  DiffReport report{
      request, comparison, {joined, layout, sources, {}, {}, {}}, top_groups(joined, layout), {}};
  if (layout.is_export() && !request.fail_above) return report;  // exports make their own trees
  if (layout.view == View::kTree) {
    const CallTree tree = build_call_tree(joined, report.groups, layout.direction);
    for (const ComparedEvent& event : comparison.events()) {
      report.tables.push_back(tree_table(
          tree, event, layout.has_threshold ? threshold : kDefaultTreeThreshold, layout));
    }
    return report;
  }
  for (const ComparedEvent& event : comparison.events()) {
    DiffTable& table =
        report.tables.emplace_back(DiffTable{event, compare_rows(joined, event, layout.grouping)});
    std::vector<ChangedRow>& rows = table.rows;
    std::erase_if(rows, [&](const ChangedRow& row) {
      return !reaches(row.ranking(), event.noise.total(), threshold);
    });
    reorder(rows, layout);
    if (layout.presentation.is_terminal && layout.sort_keys.empty() && !layout.reverse &&
        comparison.new_side().columns[event.in_new].has_waits())
      put_idle_waits_last(table, joined, layout.grouping);
    const std::size_t shown = std::min(rows.size(), layout.presentation.rows.value_or(rows.size()));
    table.rest.assign(rows.begin() + static_cast<std::ptrdiff_t>(shown), rows.end());
    rows.resize(shown);
    for (const ChangedRow& row : rows) report.names.rows.push_back({row.key, {}});
  }
  return report;
}

int exit_status_of(const DiffReport& report) {
  GrowthLimit limit(report.request.fail_above);
  for (const DiffTable& table : report.tables) {
    const ComparedEvent& event = table.event;
    const EventRow& about = report.comparison.row_of(event);
    limit.check(event.noise.total(), event, about, [] { return "the total"; });
    for (const std::vector<ChangedRow>* rows : {&table.rows, &table.rest}) {
      for (const ChangedRow& row : *rows)
        limit.check(row.ranking(), event, about, [&] { return row_name(row.key, report.groups); });
    }
  }
  return limit.exit_status();
}

}  // namespace opsample
