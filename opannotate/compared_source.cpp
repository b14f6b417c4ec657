#include "opannotate/compared_source.h"

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/format.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/query/comparison_header.h"
#include "libsample/render/change_labels.h"
#include "libsample/render/labels.h"
#include "opannotate/missing_sources.h"
#include "opannotate/source_report.h"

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
    const std::uint32_t count = text != nullptr ? text->line_count() : 0;
    std::vector<std::size_t> sampled;
    for (const auto& [number, costs] : file.lines) sampled.push_back(number - 1);
    const std::vector<bool> shown = style_.visible(count, sampled);
    for (std::uint32_t number = 1; number <= count; ++number) {
      if (!shown[number - 1]) continue;
      if (number > 1 && !shown[number - 2])
        listing += line_text(file, 0, fmt::format("/* line {} */", number));
      const std::string_view line = text->line(number);
      listing += line_text(file, number, line.substr(0, line.find_last_not_of("\r\n") + 1));
    }
    for (auto line = file.lines.upper_bound(count); line != file.lines.end(); ++line) {
      const std::uint32_t number = line->first;
      listing +=
          line_text(file, number,
                    fmt::format("/* line {} */ {}", number,
                                comparison_.lines().old_text({file.path, number}).value_or("")));
    }
    return listing;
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
    const std::string line = fmt::format(
        "{:>8} {:>8} {:>9} {:>8} {} :{}", format_amount(change.old_mean, unit_),
        format_amount(change.new_mean, unit_), difference_label(change, unit_),
        percent_change_label(change), change.is_significant ? '*' : ' ', style_.safe(body));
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
      document.shown[event.in_new] += rows[i][0].new_cost;
    }
  }
  return options.data_text(document);
}

}  // namespace

int report_compared_source(const ComparisonRequest& request, const AnnotateOptions& options) {
  if (options.assembly)
    throw UsageError("instructions differ between builds; compare by source line, with -s alone");
  if (options.output_folder)
    throw UsageError("a comparison is one listing; redirect it with > in place of --output-dir");
  SourceFiles sources(request.new_side.sources);
  const auto [comparison, caveats] = open_comparison(request, {.stacks = options.style.inclusive},
                                                     Names::kLines, Names::kLines, sources);
  require_stacks(comparison, {.stacks = options.style.inclusive});
  notices(caveats);
  AnnotatedSource source = annotate_source(comparison.joined(), options.style.inclusive);
  select_files(source, options, comparison.joined().total());
  const bool is_text = options.format == AnnotateOptions::Format::kText;
  if (is_text && source.files.empty())
    throw Error(
        "there are no source lines to compare; build with -g, or loosen the threshold and the file "
        "filters");

  std::string text = is_text ? comment_block(comparison_header(request, comparison))
                             : data_text(comparison, source, options, sources);
  GrowthLimit limit(request.fail_above);
  MissingSources missing;
  for (const ComparedEvent& event : comparison.events()) {
    limit.check(event.noise.total(), event, comparison.row_of(event), [] { return "the total"; });
    const ComparedListing listing(comparison, event, source, options.style);
    if (is_text && comparison.events().size() > 1)
      text += comment_block({"Event: " + comparison.row_of(event).name});
    for (const AnnotatedFile& file : source.files) {
      listing.check(file, limit);
      if (!is_text || event.compare(file.total.all()).is_zero()) continue;
      const SourceFile& found = sources.open(file.path, *file.image);
      if (!found.text) missing.add(file.path, found);
      text += listing.file_text(file, found.text ? &*found.text : nullptr);
    }
  }
  if (!missing.empty()) notice(missing.message());
  notices(sources.warnings());
  print(text);
  return limit.exit_status();
}

}  // namespace opsample
