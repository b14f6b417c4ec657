#include "opannotate/terminal_listing.h"

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/table.h"
#include "libsample/render/labels.h"
#include "libsample/symbols/demangle.h"
#include "libsample/terminal/fit_name.h"
#include "opannotate/source_listing.h"

namespace opsample {
namespace {

std::string figures_label(const Costs& costs, const ListingStyle& style) {
  return fmt::format(
      "{:.1f}%, {}", percent_of(costs.front().weight, style.total.front().weight),
      format_amount(static_cast<double>(costs.front().weight), style.events.front().row.unit));
}

std::string function_heading(const Function& function, const Costs& costs,
                             const AnnotateOptions& options) {
  const std::string figures = "  " + figures_label(costs, options.style);
  return fit_name(function, options.presentation.width - display_width(figures)) + figures;
}

void add_ratio_columns(std::vector<TableColumn>& columns, const ListingStyle& style) {
  for (const DerivedColumn& column : style.derived)
    columns.push_back(
        {std::string(column.title), TableColumn::Kind::kFigure, TableColumn::Need::kMuch});
}

void add_ratio_cells(std::vector<Cell>& cells, const Costs& costs, const ListingStyle& style) {
  for (const DerivedColumn& column : style.derived)
    cells.push_back({has_samples(costs) ? std::string(trim(column.label(costs))) : ""});
}

// "call 1139 <std::vector<int>::push_back(int const&)+0x12>" has room for its target's bare name.
std::string with_short_target(std::string_view instruction) {
  const std::size_t open = instruction.find(" <");
  if (open == std::string_view::npos || !instruction.ends_with('>'))
    return std::string(instruction);
  const std::string_view target = instruction.substr(open + 2, instruction.size() - open - 3);
  const std::size_t offset = std::min(target.rfind("+0x"), target.size());
  return fmt::format("{} <{}{}>", instruction.substr(0, open),
                     without_signature(target.substr(0, offset)), target.substr(offset));
}

}  // namespace

void add_code_columns(std::vector<TableColumn>& columns, std::string place_title,
                      const Presentation& presentation) {
  columns.push_back({std::move(place_title)});
  columns.push_back(
      {"", TableColumn::Kind::kText, TableColumn::Need::kAlways, presentation.width * 9 / 20});
}

void add_code_cells(std::vector<Cell>& cells, std::string place, std::string_view code, Ink ink) {
  constexpr std::size_t kTabWidth = 4;
  constexpr std::size_t kMostBytes = 2000;  // more than any terminal shows
  cells.push_back({std::move(place), Ink::kFaint});
  cells.push_back({without_tabs(printable_line(code.substr(0, kMostBytes)), kTabWidth), ink});
}

std::string file_heading(std::string_view path, const std::string& figures,
                         const Presentation& presentation) {
  const std::size_t room =
      std::max(presentation.width - std::min(presentation.width, display_width(figures) + 2),
               presentation.width / 2);
  return presentation.paragraph(cut_start(printable(path), room) + "  " + figures, Ink::kBold);
}

// A line's figures are of all that runs at it, so that one whose code is inlined from a header
// doesn't look cold. "self" is then the part in its own instructions.
std::string terminal_source(const Profile& profile, const AnnotatedFile& file,
                            const SourceFile& source, const AnnotateOptions& options) {
  const ListingStyle& style = options.style;
  std::uint64_t longest = 0;
  bool has_self = false;
  for (const auto& [number, costs] : file.lines) {
    longest = std::max(longest, costs.all().front().weight);
    has_self |= costs.all() != costs.own;
  }
  const CostColumns figures(profile, longest, options.presentation);
  std::vector<TableColumn> columns;
  figures.add_columns(columns, has_self ? "incl." : "share");
  if (has_self) columns.push_back({"self"});
  add_ratio_columns(columns, style);
  add_code_columns(columns, "line", options.presentation);
  columns.push_back(destinations_column());
  TextTable table(std::move(columns), options.presentation);

  const LineCosts none(style.total.size());
  std::uint32_t last = 0;
  for (const std::uint32_t number : listed_lines(file, *source.text, style)) {
    if (std::exchange(last, number) + 1 != number) table.add_line("⋮");
    const auto [first, end] = file.functions.equal_range(number);
    for (auto total = first; total != end; ++total)
      table.add_line(function_heading(*total->second.function, total->second.costs, options),
                     Ink::kCool);
    const auto sampled = file.lines.find(number);
    const LineCosts& costs = sampled == file.lines.end() ? none : sampled->second;
    std::vector<Cell> cells;
    figures.add_cells(cells, costs.all());
    if (has_self) cells.push_back(figures.share_cell(costs.own));
    add_ratio_cells(cells, costs.all(), style);
    const bool is_past_the_end = number > source.text->line_count();
    add_code_cells(cells, std::to_string(number),
                   is_past_the_end ? "(past the end of the file)" : source.text->line(number),
                   &costs == &none ? Ink::kPlain : Ink::kBold);
    cells.push_back(destinations_cell(costs.destinations.of(0)));
    table.add_row(std::move(cells));
  }
  const std::string build =
      file.image->build_mark.empty() ? "" : " in " + image_label(*file.image, false);
  return file_heading(file.path, figures_label(file.total.all(), style) + build,
                      options.presentation) +
         table.text(true) + "\n";
}

std::string terminal_assembly(const Profile& profile, const AnnotatedPiece& piece,
                              const AnnotateOptions& options, SourceFiles& sources) {
  const ListingStyle& style = options.style;
  const std::vector<AnnotatedInstruction>& code = piece.instructions;
  std::uint64_t longest = 0;
  std::vector<std::size_t> sampled;
  for (std::size_t i = 0; i < code.size(); ++i) {
    longest = std::max(longest, code[i].costs.front().weight);
    if (has_samples(code[i].costs)) sampled.push_back(i);
  }
  const CostColumns figures(profile, longest, options.presentation);
  std::vector<TableColumn> columns;
  figures.add_columns(columns);
  add_ratio_columns(columns, style);
  const std::size_t figure_count = columns.size();
  add_code_columns(columns, "address", options.presentation);
  TextTable table(std::move(columns), options.presentation);

  const std::vector<bool> shown = style.visible(code.size(), sampled);
  SourceLine last_line;
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (!shown[i]) continue;
    if (i > 0 && !shown[i - 1]) table.add_line("⋮");
    const SourceLine line =
        code[i].source.empty() ? SourceLine{} : own_frame_of(code[i].source).position;
    if (line.is_known() && std::exchange(last_line, line) != line) {
      const SourceFile& file = sources.open(line.file, *piece.function->image);
      std::vector<Cell> cells(figure_count);
      add_code_cells(cells, "",
                     fmt::format("{}  {}", line_label(line, false),
                                 file.text ? trim(file.text->line(line.line)) : ""),
                     Ink::kCool);
      table.add_row(std::move(cells));
    }
    std::vector<Cell> cells;
    figures.add_cells(cells, code[i].costs);
    add_ratio_cells(cells, code[i].costs, style);
    add_code_cells(cells, fmt::format("{:x}", raw(code[i].address)),
                   with_short_target(code[i].text),
                   has_samples(code[i].costs) ? Ink::kBold : Ink::kPlain);
    table.add_row(std::move(cells));
  }
  return options.presentation.paragraph(function_heading(*piece.function, piece.total, options),
                                        Ink::kBold) +
         table.text(true) + "\n";
}

}  // namespace opsample
