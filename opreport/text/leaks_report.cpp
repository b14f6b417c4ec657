#include "opreport/text/leaks_report.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/heap.h"
#include "libsample/render/labels.h"
#include "libsample/terminal/text_table.h"
#include "opreport/export/data_fields.h"
#include "opreport/text/leak_suspects.h"

namespace opsample {
namespace {

struct Verdict {
  std::string_view word;  // for JSON and CSV
  std::string_view title;
  std::size_t most_rows;  // in text
};

// In the order of Trend.
constexpr auto kVerdicts = std::to_array<Verdict>(
    {{"growing", "Still growing, as a leak does", 20},
     {"unclear", "Grew late, but not steadily; a longer recording would tell", 5},
     {"freed_at_exit", "Grew to this size until the process ended, and was freed then", 20},
     {"steady", "No longer growing: filled once, or held until exit", 5},
     {"too_short", "Held by processes that were seen too briefly to tell", 5}});

std::string bytes_label(double bytes) { return format_amount(bytes, Unit::kBytes); }

std::uint64_t shown_bytes(const Suspect& suspect) {
  return suspect.trend == Trend::kFreedAtExit ? suspect.reached : suspect.live.weight;
}

std::array<std::string, 4> cells_of(const Suspect& suspect, const EventRow& event,
                                    bool names_application, const Layout& layout) {
  std::string path = path_label(suspect.path, layout.full_paths);
  if (names_application) path = image_label(*suspect.application, false) + ": " + path;
  if (suspect.processes > 1) path += fmt::format(" (in {} processes)", suspect.processes);
  const std::string growth = suspect.grew_until ? "until " + format_offset(*suspect.grew_until)
                             : suspect.bytes_a_second > 0
                                 ? "+" + bytes_label(suspect.bytes_a_second) + "/s"
                                 : "";
  return {growth, bytes_label(static_cast<double>(shown_bytes(suspect))),
          suspect.trend == Trend::kFreedAtExit ? "" : error_label(event, suspect.live), path};
}

std::string table_of(const std::vector<std::array<std::string, 4>>& rows, Ink ink,
                     const Layout& layout) {
  constexpr std::string_view kRow = "{:>12} {:>9} {:>6}  {}\n";
  const Presentation& presentation = layout.presentation;
  const char* place = "allocated in";
  std::string text = layout.header ? fmt::format(kRow, "growth", "live", "", place) : "";
  TextTable table(
      {{"growth"},
       {"live"},
       {"", TableColumn::Kind::kFigure, TableColumn::Need::kLittle},
       {place, TableColumn::Kind::kText, TableColumn::Need::kAlways, presentation.width / 2}},
      presentation);
  for (const auto& [growth, live, error, path] : rows) {
    text += fmt::format(kRow, growth, live, error, path);
    table.add_row({{growth, ink}, {live}, {error, Ink::kFaint}, {path}});
  }
  return presentation.is_terminal ? table.text(layout.header) : text;
}

std::string leaks_text(const std::vector<Suspect>& suspects, const EventRow& event,
                       const Layout& layout) {
  const Presentation& presentation = layout.presentation;
  const bool names_application = std::ranges::any_of(suspects, [&](const Suspect& suspect) {
    return suspect.application != suspects.front().application;
  });
  std::string text;
  const auto has = [&](Trend trend) {
    return std::ranges::count(suspects, trend, &Suspect::trend) > 0;
  };
  if (layout.header && !has(Trend::kGrowing) && !has(Trend::kFreedAtExit))
    text = presentation.line("No call path was seen to keep growing.", Ink::kBold);
  for (std::span rest = suspects; !rest.empty();) {
    const Trend trend = rest.front().trend;
    const Verdict& verdict = kVerdicts.at(raw(trend));
    const auto alike =
        rest.first(static_cast<std::size_t>(std::ranges::count(rest, trend, &Suspect::trend)));
    rest = rest.subspan(alike.size());
    std::vector<std::array<std::string, 4>> rows;
    std::uint64_t others = 0;
    for (const Suspect& suspect : alike) {
      if (rows.size() < presentation.rows.value_or(verdict.most_rows)) {
        rows.push_back(cells_of(suspect, event, names_application, layout));
      } else {
        others += shown_bytes(suspect);
      }
    }
    text += (text.empty() && presentation.is_terminal ? "" : "\n") +
            presentation.line(fmt::format("{}:", verdict.title), Ink::kBold) +
            table_of(rows, trend == Trend::kGrowing ? Ink::kHot : Ink::kPlain, layout);
    if (rows.size() < alike.size())
      text += presentation.line(
          fmt::format("and {}, with {}", counted(alike.size() - rows.size(), "more path"),
                      bytes_label(static_cast<double>(others))),
          Ink::kFaint);
  }
  return text;
}

std::vector<std::string> leak_hints(const std::vector<Suspect>& suspects, const EventRow& event,
                                    Cost live) {
  constexpr std::uint64_t kEnoughSamples = 30;
  constexpr std::uint64_t kFiner = 32;
  if (live.samples > 0 && live.samples < kEnoughSamples && event.period >= kFiner << 10) {
    return {fmt::format("this rests on only {}; for surer figures, record with --heap={}K",
                        counted(live.samples, "sampled block"), event.period / kFiner >> 10)};
  }
  for (const Suspect& suspect : suspects) {
    if (!suspect.grew_until) continue;
    return {fmt::format(
        "some memory grew until {0}. If the load ended then, it may be a leak: --until={0} judges "
        "that time alone",
        format_offset(*suspect.grew_until))};
  }
  return {};
}

void add_suspect(Document& document, const Suspect& suspect) {
  const auto& [function, line] = suspect.path.front();
  Fields& fields = document.add_row(0);
  fields.add_text("verdict", kVerdicts.at(raw(suspect.trend)).word);
  fields.add_text("application", suspect.application->row.path);
  add_function_fields(fields, function);
  fields.add_line(line, *function->image);
  fields.add_cost(suspect.live);
  fields.add(
      "error",
      std::int64_t{std::llround(heap_error(document.profile.columns.front().row, suspect.live))});
  fields.add("bytes_per_second", std::int64_t{std::llround(suspect.bytes_a_second)});
  fields.add("reached_bytes", suspect.reached);
  fields.add("grew_until_ns",
             suspect.grew_until ? std::optional(suspect.grew_until->count()) : std::nullopt);
  fields.add("processes", std::uint64_t{suspect.processes});
  fields.add("frames", path_fields(suspect.path));
  document.shown.front() += suspect.live;
}

}  // namespace

Rendered leaks_report(const Profile& profile, const Layout& layout, double threshold) {
  std::vector<Suspect> suspects = find_suspects(profile);
  const Costs total = profile.total();
  const EventRow& event = profile.columns.front().row;
  std::erase_if(suspects, [&](const Suspect& suspect) {
    return percent_of(suspect.reached, std::max(total.front().weight, suspect.reached)) < threshold;
  });
  if (layout.format == Format::kText)
    return {leaks_text(suspects, event, layout), total, leak_hints(suspects, event, total.front())};
  suspects.resize(std::min(suspects.size(), layout.presentation.rows.value_or(suspects.size())));
  Document document{profile, Costs(1)};
  for (const Suspect& suspect : suspects) add_suspect(document, suspect);
  return {data_text(document, layout.format), document.shown};
}

}  // namespace opsample
