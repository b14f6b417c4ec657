#include "opannotate/compared_source.h"

#include <algorithm>
#include <cmath>

#include "libsample/base/error.h"
#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/query/comparison_header.h"
#include "libsample/query/growth_limit.h"
#include "libsample/query/open_comparison.h"
#include "libsample/render/change_labels.h"
#include "libsample/render/labels.h"
#include "opannotate/hottest_rows.h"
#include "opannotate/missing_sources.h"
#include "opannotate/source_listing.h"
#include "opannotate/source_report.h"
#include "opannotate/terminal_listing.h"

namespace opsample {
namespace {

// What one event's lines cost, with all that they inline, and call if the profile has stacks.
class ComparedListing {
 public:
  ComparedListing(const Comparison& comparison, const ComparedEvent& event,
                  const AnnotatedSource& source, const ListingStyle& style)
      : comparison_(comparison),
        event_(event),
        unit_(comparison.row_of(event).unit),
        style_(style) {
    std::vector<Change*> changes;
    for (const AnnotatedFile& file : source.files) {
      for (const auto& [number, costs] : file.lines)
        changes.push_back(&(lines_[&costs] = event.compare(costs.all())));
    }
    mark_significant(changes);
  }

  // Without a text, only the lines that have samples.
  std::string file_text(const AnnotatedFile& file, const SourceText* text) const {
    std::string listing = comment_block({fmt::format("Change for file : \"{}\"", file.path), "",
                                         change_label(event_.compare(file.total.all()), unit_)});
    listing += fmt::format("\n{:>8} {:>8} {:>9} {:>8}   :\n", "old", "new", "change", "%");
    const SourceText none("");
    const SourceText& source = text != nullptr ? *text : none;
    std::uint32_t last = 0;
    for (const std::uint32_t number : listed_lines(file, source, style_)) {
      const std::string label = fmt::format("/* line {} */", number);
      if (number > source.line_count()) {
        const auto old_text = comparison_.lines().old_text({file.path, number});
        listing += line_text(file, number, fmt::format("{} {}", label, old_text.value_or("")));
        continue;
      }
      if (std::exchange(last, number) + 1 != number) listing += line_text(file, 0, label);
      listing += line_text(file, number, without_line_end(source.line(number)));
    }
    return listing;
  }

  std::string for_a_terminal(const AnnotatedFile& file, const SourceText* text,
                             const Presentation& presentation) const {
    double largest = 0;
    for (const auto& [number, costs] : file.lines)
      largest = std::max(largest, std::abs(lines_.at(&costs).difference()));
    const ChangeColumns changes(unit_, largest, presentation);
    std::vector<TableColumn> columns;
    ChangeColumns::add_columns(columns);
    add_code_columns(columns, "line", presentation);
    columns.push_back(destinations_column());
    TextTable table(std::move(columns), presentation);
    const SourceText none("");
    std::uint32_t last = 0;
    for (const std::uint32_t number : listed_lines(file, text != nullptr ? *text : none, style_)) {
      if (std::exchange(last, number) + 1 != number) table.add_line("⋮");
      const auto costs = file.lines.find(number);
      const bool is_sampled = costs != file.lines.end();
      std::vector<Cell> cells;
      changes.add_cells(cells, is_sampled ? lines_.at(&costs->second) : Change{});
      add_code_cells(cells, std::to_string(number),
                     text != nullptr
                         ? text->line(number)
                         : comparison_.lines().old_text({file.path, number}).value_or(""));
      if (is_sampled)
        cells.push_back(destinations_cell(event_.parts_of(costs->second.destinations)));
      table.add_row(std::move(cells));
    }
    return "\n" +
           file_heading(file.path, change_label(event_.compare(file.total.all()), unit_),
                        presentation) +
           table.text(true);
  }

  void check(const AnnotatedFile& file, GrowthLimit& limit) const {
    for (const auto& line : file.lines) {
      limit.check(lines_.at(&line.second), event_, comparison_.row_of(event_), [&] {
        return line_label({file.path, line.first}, false);
      });
    }
  }

 private:
  std::string line_text(const AnnotatedFile& file, std::uint32_t number,
                        std::string_view body) const {
    const auto costs = file.lines.find(number);
    const Change change = costs == file.lines.end() ? Change{} : lines_.at(&costs->second);
    if (change.is_zero()) return fmt::format("{:39}:{}\n", "", style_.safe(body));
    const std::string went_to = destinations_label(event_.parts_of(costs->second.destinations));
    const std::string line = fmt::format(
        "{:>8} {:>8} {:>9} {:>8} {} :{}", format_amount(change.old_mean, unit_),
        format_amount(change.new_mean, unit_), difference_label(change, unit_),
        percent_change_label(change), change.is_significant ? '*' : ' ',
        style_.safe(body) + (went_to.empty() ? "" : " /* went to: " + in_comment(went_to) + " */"));
    if (!style_.colour || !change.is_significant) return line + "\n";
    return fmt::format("\x1b[1;{}m{}\x1b[0m\n", change.difference() > 0 ? 31 : 34, line);
  }

  const Comparison& comparison_;
  const ComparedEvent& event_;
  Unit unit_;
  const ListingStyle& style_;
  std::map<const LineCosts*, Change> lines_;
};

std::string data_text(const Comparison& comparison, const AnnotatedSource& source,
                      const AnnotateOptions& options, SourceFiles& sources) {
  Document document = comparison_document(comparison);
  for (const ComparedEvent& event : comparison.events()) {
    std::vector<std::array<Change, 3>> rows;
    rows.reserve(source.rows.size());
    std::vector<Change*> changes;
    for (const LineRow& row : source.rows) {
      rows.push_back({event.compare(row.costs.own), event.compare(row.costs.inlined),
                      options.style.inclusive ? event.compare(row.costs.all()) : Change{}});
      for (Change& change : rows.back()) changes.push_back(&change);
    }
    mark_significant(changes);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (std::ranges::all_of(rows[i], &Change::is_zero)) continue;
      const LineRow& row = source.rows[i];
      Fields& fields = document.add_row(event.in_new);
      add_line_fields(fields, row, sources);
      add_change(fields, rows[i][0], event);
      add_change(fields, rows[i][1], event, kInlinedChange);
      if (options.style.inclusive) add_change(fields, rows[i][2], event, kInclusiveChange);
      if (options.own_code) fields.add_destinations(event.parts_of(row.costs.destinations));
      document.shown[event.in_new] += rows[i][0].new_cost;
    }
  }
  return options.data_text(document);
}

std::string heading_of(const std::vector<std::string>& lines, const Presentation& presentation) {
  if (!presentation.is_terminal) return comment_block(lines);
  std::string text;
  for (const std::string& line : lines) text += comparison_paragraph(printable(line), presentation);
  return text;
}

// Those that have changed most. Returns what is to be said of the others.
std::string cut_to_rows(AnnotatedSource& source, const Comparison& comparison, std::size_t rows) {
  const ComparedEvent& event = comparison.events().front();
  const Rest rest = keep_hottest_lines(source, rows, [&](const LineCosts& costs) {
    return std::abs(event.sum_up(costs.all()).difference());
  });
  if (rest.rows == 0) return {};
  return fmt::format("and {}: {}", counted(rest.rows, "more row"),
                     change_label(event.sum_up(rest.costs), comparison.row_of(event).unit));
}

}  // namespace

int report_compared_source(const ComparisonRequest& request, const AnnotateOptions& options,
                           Presenter& presenter) {
  if (options.assembly)
    throw UsageError("instructions differ between builds; compare by source line, with -s alone");
  if (options.output_folder)
    throw UsageError("a comparison is one listing; redirect it with > in place of --output-dir");
  SourceFiles sources(request.new_side.sources);
  const auto [comparison, caveats] = open_comparison(request, {.stacks = options.style.inclusive},
                                                     Names::kLines, Names::kLines, sources);
  if (options.lists_scripts_of(comparison.new_side()) && options.only_files.empty()) {
    AnnotateOptions for_scripts = options;
    for_scripts.list_scripts(comparison.new_side(), request.new_side);
    for_scripts.list_scripts(comparison.old_side(), request.new_side);
    for_scripts.style.inclusive &=
        !comparison.old_side().callers.empty() && !comparison.new_side().callers.empty();
    return report_compared_source(request, for_scripts, presenter);
  }
  require_stacks(comparison, {.stacks = options.style.inclusive});
  presenter.caveat(caveats);
  AnnotatedSource source = annotate_source(comparison.joined(), options.style.inclusive);
  select_files(source, options, comparison.joined().total());
  const bool is_text = options.format == AnnotateOptions::Format::kText;
  if (is_text && source.files.empty())
    throw Error(
        "there are no source lines to compare; build with -g, or loosen the threshold and the file "
        "filters");

  // Every line counts for the marks and for --fail-above, whichever of them are shown.
  GrowthLimit limit(request.fail_above);
  std::vector<ComparedListing> listings;
  for (const ComparedEvent& event : comparison.events()) {
    limit.check(event.noise.total(), event, comparison.row_of(event), [] { return "the total"; });
    listings.emplace_back(comparison, event, source, options.style);
    for (const AnnotatedFile& file : source.files) listings.back().check(file, limit);
  }
  const Presentation& presentation = options.presentation;
  if (presentation.rows && !is_text)
    throw UsageError(
        "--rows cuts a compared listing only as text; `opreport --diff --lines` takes it for JSON "
        "and CSV");
  const std::string rest =
      presentation.rows ? cut_to_rows(source, comparison, *presentation.rows) : "";
  std::string text = is_text ? heading_of(comparison_header(request, comparison), presentation)
                             : data_text(comparison, source, options, sources);
  if (presentation.is_terminal)
    text += presentation.paragraph("A line's figures include the code that is inlined at it",
                                   Ink::kFaint);
  MissingSources missing;
  for (std::size_t index = 0; is_text && index < listings.size(); ++index) {
    const ComparedEvent& event = comparison.events()[index];
    if (listings.size() > 1)
      text += heading_of({"Event: " + comparison.row_of(event).name}, presentation);
    for (const AnnotatedFile& file : source.files) {
      if (event.compare(file.total.all()).is_zero()) continue;
      const SourceFile& found = sources.open(file.path, *file.image);
      if (!found.text) missing.add(file.path, found);
      const SourceText* lines = found.text ? &*found.text : nullptr;
      text += presentation.is_terminal ? listings[index].for_a_terminal(file, lines, presentation)
                                       : listings[index].file_text(file, lines);
    }
  }
  if (!missing.empty()) presenter.caveat({missing.message()});
  presenter.caveat(sources.warnings());
  presenter.show(text + options.closing_comment(rest));
  return limit.exit_status();
}

}  // namespace opsample
