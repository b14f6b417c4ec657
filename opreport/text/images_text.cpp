// The summary: each application, and beneath it the images that its time went to.

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/render/derived.h"
#include "libsample/render/labels.h"
#include "opreport/text/flat_report.h"

namespace opsample {
namespace {

constexpr std::size_t kTitleWidth = 17;
constexpr std::array kPartTags{"cpu", "tgid", "tid"};

std::string titles(const FlatReport& report, std::string_view indent) {
  if (!report.layout.header) return {};
  std::string events;
  std::string columns;
  for (const Column& event : report.profile.columns) {
    const EventRow& row = event.row;
    std::string title = printable(row.name);
    if (row.frequency == 0 && !event.shows_weight()) title += fmt::format(":{}", row.period);
    if (event.part)
      title = fmt::format("{}:{}", kPartTags.at(raw(event.part->kind)), event.part->id);
    if (title.size() > kTitleWidth) title = title.substr(0, kTitleWidth - 3) + "...";
    events += fmt::format("{:>{}}|", title, kTitleWidth);
    columns += fmt::format("{:>9}|      %|", count_title(event));
  }
  for (const DerivedColumn& column : derived_columns(report.profile))
    columns += fmt::format("{:>7}|", column.title);
  return fmt::format("{0}{1}\n{0}{2}\n{0}{3}\n", indent, events, columns,
                     std::string(columns.size(), '-'));
}

std::string row_text(const FlatReport& report, const Costs& costs, const Costs& whole,
                     const std::string& name) {
  std::string text;
  for (std::size_t i = 0; i < costs.size(); ++i) {
    text += fmt::format("{:>9} {} ", count_label(report.profile.columns[i], costs[i]),
                        percent_label(costs[i].weight, whole[i].weight));
  }
  for (const DerivedColumn& column : derived_columns(report.profile))
    text += column.label(costs) + " ";
  return text + name + "\n";
}

}  // namespace

std::string images_text(const FlatReport& report) {
  const Layout& layout = report.layout;
  std::string text = titles(report, "");
  for (const Row& row : report.rows) {
    const CodeImage* subject = row.children.empty() ? row.key.image : row.key.application;
    text += row_text(report, row.costs, report.total, image_label(*subject, layout.full_paths));
    if (row.children.empty() ||
        (row.children.front().costs == row.costs && row.children.front().key.image == subject))
      continue;
    text += titles(report, "\t");
    for (const Row& child : row.children) {
      text += "\t" + row_text(report, child.costs, layout.global_percent ? report.total : row.costs,
                              image_label(*child.key.image, layout.full_paths));
    }
  }
  return text;
}

}  // namespace opsample
