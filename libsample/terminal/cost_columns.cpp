#include "libsample/terminal/cost_columns.h"

#include <cmath>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/render/change_labels.h"
#include "libsample/render/derived.h"
#include "libsample/render/labels.h"

namespace opsample {
namespace {

constexpr std::size_t kWideTerminal = 100;

std::size_t bar_width_for(const Presentation& presentation) {
  return std::clamp<std::size_t>(presentation.width / 12, 4, 16);
}

std::string share_label(std::uint64_t part, std::uint64_t whole) {
  const double percent = percent_of(part, whole);
  if (part == 0) return {};
  return percent < 0.05 ? "<0.1%" : fmt::format("{:.1f}%", percent);
}

Ink ink_for(double percent) {
  constexpr double kHotShare = 5;
  constexpr double kWarmShare = 0.5;
  return percent >= kHotShare ? Ink::kHot : percent >= kWarmShare ? Ink::kWarm : Ink::kPlain;
}

std::string title_of(const Column& column) {
  constexpr std::size_t kLongestTitle = 12;
  constexpr std::array kPartWords{"CPU", "pid", "tid"};
  if (column.part)
    return fmt::format("{} {}", kPartWords.at(raw(column.part->kind)), column.part->id);
  if (column.row.kind == EventKind::kWaits) return "waited";
  if (column.row.kind == EventKind::kWallClock) return "wall";
  if (column.row.is_of_operations()) return "in calls";
  if (column.shows_time) return "CPU";
  if (column.row.is_of_heap()) return count_title(column);
  return column.row.measures_time() ? "time"
                                    : cut_middle(printable(column.row.name), kLongestTitle);
}

}  // namespace

CostColumns::CostColumns(const Profile& profile, std::uint64_t longest,
                         const Presentation& presentation, bool work_first)
    : profile_(profile),
      total_(profile.total()),
      longest_(longest),
      bar_width_(bar_width_for(presentation)),
      has_samples_(presentation.width >= kWideTerminal && !profile.columns.front().shows_weight()),
      has_errors_(profile.columns.front().row.is_of_heap() &&
                  profile.columns.front().row.period > 1),
      main_(work_first ? 1 : 0) {
  // The four shares take the place of the events that they are made from.
  if (const auto found = topdown_columns(profile); found && found->columns.size() == shown_)
    shown_ = 1;
}

void CostColumns::add_columns(std::vector<TableColumn>& columns,
                              std::string_view share_title) const {
  using Kind = TableColumn::Kind;
  using Need = TableColumn::Need;
  const TableColumn bar{"", Kind::kBar, Need::kSome};
  const Column& first = profile_.columns.front();
  const TableColumn share{std::string(share_title)};
  const TableColumn amount{title_of(profile_.columns[main_])};
  if (main_ > 0) {
    // The share is of the time before it, and not of what the bar shows.
    columns.insert(
        columns.end(),
        {{first.row.kind == EventKind::kWaits ? "held up" : "at work"}, bar, amount, share});
  } else {
    columns.insert(columns.end(), {share, amount});
  }
  if (has_samples_) columns.push_back({"samples", Kind::kFigure, Need::kLittle});
  if (has_errors_) columns.push_back({"error", Kind::kFigure, Need::kSome});
  if (main_ == 0) columns.push_back(bar);
  for (std::size_t i = main_ + 1; i < shown_; ++i) {
    // On the wall clock the others are the parts of the first.
    const bool is_a_part = first.row.kind == EventKind::kWallClock;
    columns.push_back({"", Kind::kFigure, is_a_part ? Need::kLittle : Need::kSome});
    columns.push_back(
        {title_of(profile_.columns[i]), Kind::kFigure, is_a_part ? Need::kSome : Need::kMuch});
  }
}

void CostColumns::add_cells(std::vector<Cell>& cells, CostsView costs, CostsView whole) const {
  const auto amount = [&](std::size_t i) -> Cell {
    if (costs[i].weight == 0) return {};
    return {format_amount(static_cast<double>(costs[i].weight), profile_.columns[i].row.unit)};
  };
  const auto share = [&](std::size_t i) -> Cell {
    return {share_label(costs[i].weight, whole[i].weight)};
  };
  const Cell bar{bar_of(percent_of(costs[0].weight, longest_) / 100, bar_width_),
                 ink_for(percent_of(costs[0].weight, total_[0].weight))};
  if (main_ > 0) {
    cells.insert(cells.end(), {amount(0), bar, amount(main_), share(main_)});
  } else {
    cells.insert(cells.end(), {share(0), amount(0)});
  }
  if (has_samples_)
    cells.push_back({costs[0].samples == 0 ? "" : std::to_string(costs[0].samples), Ink::kFaint});
  if (has_errors_)
    cells.push_back({error_label(profile_.columns.front().row, costs[0]), Ink::kFaint});
  if (main_ == 0) cells.push_back(bar);
  for (std::size_t i = main_ + 1; i < shown_; ++i) cells.insert(cells.end(), {share(i), amount(i)});
}

Cell CostColumns::share_cell(CostsView costs) const {
  return {share_label(costs[main_].weight, total_[main_].weight)};
}

ChangeColumns::ChangeColumns(Unit unit, double largest, const Presentation& presentation)
    : unit_(unit), largest_(largest), bar_width_(bar_width_for(presentation)) {}

void ChangeColumns::add_columns(std::vector<TableColumn>& columns) {
  using Kind = TableColumn::Kind;
  columns.insert(
      columns.end(),
      {{"old"}, {"new"}, {"change"}, {"%  "}, {"", Kind::kBar, TableColumn::Need::kSome}});
}

void ChangeColumns::add_cells(std::vector<Cell>& cells, const Change& change) const {
  if (change.is_zero()) return cells.resize(cells.size() + 5);
  const Ink ink = !change.is_significant    ? Ink::kFaint
                  : change.difference() > 0 ? Ink::kHot
                                            : Ink::kCool;
  cells.insert(
      cells.end(),
      {{format_amount(change.old_mean, unit_)},
       {format_amount(change.new_mean, unit_)},
       {difference_label(change, unit_), ink},
       {percent_change_label(change) + (change.is_significant ? " *" : "  "), ink},
       {bar_of(largest_ > 0 ? std::abs(change.difference()) / largest_ : 0, bar_width_), ink}});
}

TableColumn destinations_column(bool are_causes) {
  return {are_causes ? "cause" : "went to", TableColumn::Kind::kNote, TableColumn::Need::kAlways,
          are_causes ? 18U : 36U};
}

Cell destinations_cell(const Destinations::Parts& parts) {
  constexpr double kNearlyAll = 95;
  std::uint64_t all = 0;
  for (const auto& [name, cost] : parts) all += cost.weight;
  if (parts.empty() || ((parts[0].first == "self" || parts[0].first == "running") &&
                        percent_of(parts[0].second.weight, all) >= kNearlyAll))
    return {};
  return {destinations_label(parts), Ink::kFaint};
}

Cell CostColumns::own_destinations_cell(const Destinations& destinations, CostsView self,
                                        CostsView inclusive) const {
  constexpr double kLeastPart = 10;
  const double part = percent_of(self[main_].weight, inclusive[main_].weight);
  Cell cell = part < kLeastPart ? Cell{} : destinations_cell(destinations.of(main_));
  if (!cell.text.empty() && part < 100)
    cell.text.insert(0, "of its own " + share_cell(self).text + ": ");
  return cell;
}

std::string terminal_header(const Profile& profile, const Costs& shown,
                            const Presentation& presentation) {
  const std::string others = other_runs_label(profile);
  std::string text = presentation.paragraph(
      cut_end(printable(profile.runs.front().target), presentation.width - others.size()) + others,
      Ink::kBold);
  for (const std::string& line : total_lines(profile, shown)) text += presentation.paragraph(line);
  return text + "\n";
}

}  // namespace opsample
