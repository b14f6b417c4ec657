#include "libsample/terminal/text_table.h"

#include <algorithm>
#include <numeric>

#include <absl/container/flat_hash_map.h>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/render/labels.h"
#include "libsample/render/name_marks.h"
#include "libsample/terminal/fit_name.h"

namespace opsample {
namespace {

using Kind = TableColumn::Kind;
using Need = TableColumn::Need;

constexpr std::size_t kGap = 2;
constexpr std::size_t kNarrowestColumn = 6;

bool can_be_cut(const TableColumn& column) { return column.kind >= Kind::kName; }

std::string whole_text(const Cell& cell) {
  return cell.function != nullptr ? frame_label(*cell.function) : cell.text;
}

// A deep tree's lines give way to the name, from the left.
std::string fitted_lead(const Cell& cell, std::size_t width) {
  return cut_start(cell.lead, width * 2 / 5);
}

std::string fitted_text(const Cell& cell, Kind kind, std::size_t width, const std::string& mark) {
  const std::size_t room = width - display_width(fitted_lead(cell, width));
  const std::size_t spare = room - std::min(room, display_width(whole_text(cell)));
  const std::string end = cut_start(mark + cell.tail, std::max(spare, room * 3 / 5));
  const std::size_t left = room - display_width(end);
  if (cell.function != nullptr) return fit_name(*cell.function, left) + end;
  // Of a path the end says most, and of a library's name the start.
  const bool is_library =
      cell.text.starts_with("lib") && cell.text.find(".so") != std::string::npos;
  if (kind != Kind::kName || is_library) return cut_end(cell.text, left) + end;
  const bool is_path = cell.text.starts_with('/') && cell.text.find(' ') == std::string::npos;
  return (is_path ? cut_start : cut_middle)(cell.text, left) + end;
}

}  // namespace

class TextTable::Drawing {
 public:
  Drawing(const TextTable& table, bool with_titles)
      : columns_(table.columns_), rows_(table.rows_), presentation_(table.presentation_) {
    choose_widths(with_titles);
    texts_.resize(rows_.size());
    for (std::size_t row = 0; row < rows_.size(); ++row) fit(row, "");
    tell_rows_apart();
  }

  std::string titles() const {
    TableRow row;
    std::vector<std::string> texts;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      row.cells.push_back({.ink = Ink::kBold});
      texts.push_back(cut_end(columns_[i].title, widths_[i]));
    }
    return line_of(row, texts);
  }

  std::string body() const {
    std::string text;
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      const std::vector<Cell>& cells = rows_[row].cells;
      if (rows_[row].is_across) {
        text += paint(cut_end(cells[0].text, presentation_.width), cells[0].ink) + "\n";
        continue;
      }
      text += line_of(rows_[row], texts_[row]) + notes_beneath(cells);
    }
    if (missed_ > 0) {
      text += presentation_.paragraph(
          fmt::format("No room for {}; --style=plain has all", counted(missed_, "more column")),
          Ink::kFaint);
    }
    return text;
  }

 private:
  std::size_t used() const {
    std::size_t sum = 0;
    for (const std::size_t width : widths_) sum += width == 0 ? 0 : width + kGap;
    return sum - std::min(sum, kGap);
  }

  // A width of 0 leaves the column out.
  void choose_widths(bool with_titles) {
    std::vector<std::size_t> natural(columns_.size());
    for (const TableRow& row : rows_) {
      for (std::size_t i = 0; !row.is_across && i < row.cells.size(); ++i) {
        const Cell& cell = row.cells[i];
        const std::size_t lead = display_width(cell.lead);
        if (natural[i] < presentation_.width)
          natural[i] = std::max(
              {natural[i], lead + display_width(whole_text(cell) + cell.tail), (lead * 5 + 1) / 2});
      }
    }
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (with_titles && (natural[i] > 0 || columns_[i].kind == Kind::kFigure))
        natural[i] = std::max(natural[i], display_width(columns_[i].title));
      widths_.push_back(can_be_cut(columns_[i])
                            ? std::min(natural[i], std::max(columns_[i].least, kNarrowestColumn))
                            : natural[i]);
    }
    make_room();
    subject_ = columns_.size();
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].kind == Kind::kName && widths_[i] > 0 &&
          (subject_ == columns_.size() || columns_[i].least > columns_[subject_].least))
        subject_ = i;
    }
    share_out(natural);
  }

  void make_room() {
    const auto leave_out = [this](auto test, bool is_missed) {
      for (std::size_t i = columns_.size(); i-- > 0 && used() > presentation_.width;) {
        if (widths_[i] == 0 || !test(columns_[i])) continue;
        widths_[i] = 0;
        missed_ += is_missed ? 1 : 0;
      }
    };
    leave_out([](const TableColumn& column) { return column.need == Need::kLittle; }, false);
    leave_out([](const TableColumn& column) { return column.kind == Kind::kNote; }, false);
    leave_out([](const TableColumn& column) { return column.need == Need::kSome; }, false);
    leave_out([](const TableColumn& column) { return column.need == Need::kMuch; }, true);
    while (used() > presentation_.width) {
      std::size_t* widest = nullptr;
      for (std::size_t i = 0; i < columns_.size(); ++i) {
        if (can_be_cut(columns_[i]) &&
            widths_[i] > (widest != nullptr ? *widest : kNarrowestColumn))
          widest = &widths_[i];
      }
      if (widest == nullptr) break;
      --*widest;
    }
    leave_out([](const TableColumn&) { return true; }, true);
  }

  // Each column grows in proportion to what it needs at least.
  void share_out(const std::vector<std::size_t>& natural) {
    for (std::size_t spare = presentation_.width - used(); spare > 0; --spare) {
      const auto need = [&](std::size_t i) {
        const bool can_grow = widths_[i] > 0 && widths_[i] < natural[i];
        return can_grow
                   ? static_cast<double>(columns_[i].least + 1) / static_cast<double>(widths_[i])
                   : 0;
      };
      std::size_t neediest = 0;
      for (std::size_t i = 1; i < columns_.size(); ++i)
        neediest = need(i) > need(neediest) ? i : neediest;
      // What is left over is room for the marks that tell rows apart.
      if (need(neediest) == 0) {
        spare_ = spare;
        return;
      }
      ++widths_[neediest];
    }
  }

  void fit(std::size_t row, const std::string& mark) {
    if (rows_[row].is_across) return;
    texts_[row].resize(columns_.size());
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const Cell& cell = rows_[row].cells[i];
      if (widths_[i] == 0) continue;
      texts_[row][i] = can_be_cut(columns_[i]) ? fitted_text(cell, columns_[i].kind, widths_[i],
                                                             i == subject_ ? mark : "")
                                               : cell.text;
    }
  }

  bool is_name(std::size_t row, std::size_t column) const {
    return columns_[column].kind == Kind::kName || rows_[row].cells[column].function != nullptr;
  }

  // The groups of rows that look the same, and are not.
  std::vector<std::vector<std::size_t>> lookalikes(
      const std::vector<std::string>& identities) const {
    absl::flat_hash_map<std::string, std::vector<std::size_t>> by_look;
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      std::string look;
      for (std::size_t i = 0; i < texts_[row].size(); ++i)
        look += is_name(row, i) ? texts_[row][i] + "\n" : "";
      if (!rows_[row].is_across) by_look[look].push_back(row);
    }
    std::vector<std::vector<std::size_t>> groups;
    for (auto& [look, rows] : by_look) {
      const std::string& first = identities[rows.front()];
      if (std::ranges::any_of(rows, [&](std::size_t row) { return identities[row] != first; }))
        groups.push_back(std::move(rows));
    }
    return groups;
  }

  void tell_rows_apart() {
    constexpr std::size_t kRoomForAMark = 24;
    if (subject_ == columns_.size()) return;
    std::vector<std::string> identities(rows_.size());
    for (std::size_t row = 0; row < rows_.size(); ++row) {
      for (std::size_t i = 0; i < texts_[row].size(); ++i) {
        const Cell& cell = rows_[row].cells[i];
        if (is_name(row, i))
          identities[row] += fmt::format("{} {}\n", whole_text(cell), cell.identity);
      }
    }
    const auto groups = lookalikes(identities);
    if (!groups.empty()) widths_[subject_] += std::min(spare_, kRoomForAMark);
    for (const std::vector<std::size_t>& rows : groups) {
      std::vector<std::string_view> names;
      for (const std::size_t row : rows) names.emplace_back(identities[row]);
      const std::vector<std::string> marks = distinguishing_marks(names);
      for (std::size_t i = 0; i < rows.size(); ++i) fit(rows[i], marks[i]);
    }
    // The marks take room from the names, and so may have made others alike.
    std::vector<std::size_t> still_alike;
    for (const auto& rows : lookalikes(identities))
      std::ranges::copy(rows, std::back_inserter(still_alike));
    std::ranges::sort(still_alike);
    absl::flat_hash_map<std::string_view, std::size_t> numbers;
    for (const std::size_t row : still_alike)
      fit(row, fmt::format(" [{}]",
                           numbers.try_emplace(identities[row], numbers.size() + 1).first->second));
  }

  std::string paint(std::string_view text, Ink ink) const {
    return inked(text, presentation_.colour ? ink : Ink::kPlain);
  }

  std::string line_of(const TableRow& row, const std::vector<std::string>& texts) const {
    std::string line;
    std::size_t blanks = 0;  // owed, unless nothing follows
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (widths_[i] == 0) continue;
      const std::string lead = fitted_lead(row.cells[i], widths_[i]);
      std::size_t padding = widths_[i] - std::min(widths_[i], display_width(lead + texts[i]));
      if (columns_[i].kind == Kind::kFigure) blanks += std::exchange(padding, 0);
      if (!texts[i].empty()) {
        line.append(std::exchange(blanks, 0), ' ');
        line += paint(lead, Ink::kFaint) + paint(texts[i], row.cells[i].ink);
      }
      blanks += padding + kGap;
    }
    return line + "\n";
  }

  // They begin beneath the first column that has words, or sooner if that is far to the right.
  std::string notes_beneath(const std::vector<Cell>& cells) const {
    std::size_t margin = 0;
    for (std::size_t i = 0; i < columns_.size() && !can_be_cut(columns_[i]); ++i)
      margin += widths_[i] == 0 ? 0 : widths_[i] + kGap;
    margin = std::min(margin, presentation_.width * 3 / 10);
    std::string text;
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      if (columns_[i].kind != Kind::kNote || widths_[i] > 0 || cells[i].text.empty()) continue;
      text.append(margin, ' ');
      text +=
          paint(cut_end("  ↳ " + cells[i].text, presentation_.width - margin), cells[i].ink) + "\n";
    }
    return text;
  }

  const std::vector<TableColumn>& columns_;
  const std::vector<TableRow>& rows_;
  const Presentation& presentation_;
  std::vector<std::size_t> widths_;
  std::size_t spare_ = 0;
  std::size_t missed_ = 0;
  std::size_t subject_ = 0;  // the column that gets the marks
  std::vector<std::vector<std::string>> texts_;
};

void TextTable::add_row(std::vector<Cell> cells) {
  cells.resize(columns_.size());
  rows_.push_back({std::move(cells)});
}

void TextTable::add_line(std::string text, Ink ink) {
  rows_.push_back({{{std::move(text), ink}}, true});
}

std::string TextTable::text(bool with_titles) const {
  const Drawing drawing(*this, with_titles);
  return (with_titles ? drawing.titles() : "") + drawing.body();
}

TableColumn function_column(std::string title, const Presentation& presentation) {
  return {std::move(title), Kind::kName, Need::kAlways, presentation.width * 9 / 20};
}

Cell function_cell(const Function& function) {
  const std::string_view kind = kind_of(&function);
  const std::string place =
      function.declared.is_known() ? line_label(function.declared, false) : "";
  const std::string lambda = lambda_place(function);
  return {.ink = kind == "kernel" ? Ink::kCool
                 : kind == "cut"  ? Ink::kFaint
                                  : Ink::kPlain,
          .function = &function,
          .tail = lambda.empty() && function.is_inlined ? " (inl.)" : lambda,
          .identity = fmt::format("{} {} {:#x} {} {}", image_label(*function.image, false), place,
                                  raw(function.address.value_or(ElfAddress{})),
                                  function.image->row.path, function.declared.file)};
}

}  // namespace opsample
