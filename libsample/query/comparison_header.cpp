#include "libsample/query/comparison_header.h"

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/render/change_labels.h"
#include "libsample/render/labels.h"

namespace opsample {
namespace {

std::string source_label(const ReportRequest& request) {
  if (request.fleet) {
    std::vector<std::string> words = request.selection.labels;
    std::ranges::copy(request.selection.hosts, std::back_inserter(words));
    return words.empty() ? *request.fleet : join(words, " ");
  }
  const std::size_t others = request.session_files.size() - 1;
  return request.session_files.front() + (others == 0 ? "" : fmt::format(" and {} more", others));
}

std::string side_label(const ReportRequest& request, const Profile& side, std::size_t runs) {
  constexpr std::size_t kLongestTarget = 60;
  const std::string& target = side.runs.front().target;
  std::string text =
      fmt::format("{} ({}{})", source_label(request), target.substr(0, kLongestTarget),
                  target.size() > kLongestTarget ? "..." : "");
  if (runs > 1)
    text += side.is_of_fleet ? ", the mean host" : fmt::format(", the mean of {} runs", runs);
  if (side.is_time_selected) text += ", " + time_label(side);
  return printable(text);
}

}  // namespace

std::vector<std::string> comparison_header(const ComparisonRequest& request,
                                           const Comparison& comparison) {
  const ComparedEvent& first = comparison.events().front();
  std::vector<std::string> lines{
      "Old: " + side_label(request.old_side, comparison.old_side(), first.noise.old_runs()),
      "New: " + side_label(request.new_side, comparison.new_side(), first.noise.new_runs())};
  for (const ComparedEvent& event : comparison.events()) {
    const EventRow& row = comparison.row_of(event);
    lines.push_back(fmt::format("Total of {}: {}", printable(row.name),
                                change_label(event.noise.total(), row.unit)));
  }
  lines.emplace_back(noise_label(first));
  return lines;
}

std::string comparison_paragraph(const std::string& line, const Presentation& presentation) {
  if (line.starts_with("Old: ") || line.starts_with("New: "))
    return presentation.paragraph(cut_middle(line, presentation.width), Ink::kBold);
  return presentation.paragraph(line, line.starts_with('*') ? Ink::kFaint : Ink::kPlain);
}

}  // namespace opsample
