#include "opreport/diff/diff_report.h"

#include <algorithm>
#include <cmath>

#include "libsample/base/error.h"
#include "libsample/render/labels.h"
#include "opreport/call_reports.h"

namespace opsample {
namespace {

bool reaches(const Change& change, const Change& total, double threshold) {
  return !change.is_zero() && 100 * std::max(change.old_mean, change.new_mean) >=
                                  threshold * std::max(total.old_mean, total.new_mean);
}

std::vector<ChangedRow> tree_rows(std::vector<CallNode> tree, const ComparedEvent& event,
                                  double threshold) {
  const std::vector<ChangedRow> nodes = compare_nodes(tree, event);
  for (CallNode& node : tree) {
    std::ranges::stable_sort(node.children, std::greater{}, [&](std::size_t child) {
      return std::abs(nodes[child].inclusive.difference());
    });
  }
  std::vector<ChangedRow> rows;
  walk_tree(tree, [&](const CallNode& node, std::size_t depth) {
    const ChangedRow& row = nodes[static_cast<std::size_t>(&node - tree.data())];
    if (!reaches(row.inclusive, event.noise.total(), threshold)) return false;
    rows.emplace_back(row).depth = depth;
    return true;
  });
  return rows;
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
  if (layout.grouping.address)
    throw UsageError("addresses differ between builds; compare by --lines in place of -d");
  if (layout.format == Format::kPprof || layout.format == Format::kCallgrind)
    throw UsageError(
        "this format holds no comparison; export each side, or write a flame graph with -o "
        "diff.svg");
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
  for (const ComparedEvent& event : comparison.events()) {
    std::vector<ChangedRow> rows;
    if (layout.view == View::kTree) {
      rows = tree_rows(build_call_tree(joined, report.groups, layout.direction), event,
                       layout.has_threshold ? threshold : kDefaultTreeThreshold);
    } else {
      rows = compare_rows(comparison, event, layout.grouping);
      std::erase_if(rows, [&](const ChangedRow& row) {
        return !reaches(row.ranking(), event.noise.total(), threshold);
      });
      reorder(rows, layout);
      for (const ChangedRow& row : rows) report.names.rows.push_back({row.key, {}});
    }
    report.tables.push_back({event, std::move(rows)});
  }
  return report;
}

int exit_status_of(const DiffReport& report) {
  GrowthLimit limit(report.request.fail_above);
  for (const auto& [event, rows] : report.tables) {
    const EventRow& about = report.comparison.row_of(event);
    limit.check(event.noise.total(), event, about, [] { return "the total"; });
    for (const ChangedRow& row : rows)
      limit.check(row.ranking(), event, about, [&] { return row_name(row.key, report.groups); });
  }
  return limit.exit_status();
}

}  // namespace opsample
