#include "opannotate/listing_style.h"

#include <algorithm>

#include <absl/strings/str_replace.h>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/profile/table.h"
#include "libsample/render/labels.h"

namespace opsample {

std::string ListingStyle::counts(const Costs& costs) const {
  std::vector<std::string> cells;
  for (std::size_t i = 0; i < costs.size(); ++i) {
    cells.push_back(fmt::format("{:>6} {}", count_label(events[i], costs[i]),
                                percent_label(costs[i].weight, total[i].weight)));
  }
  for (const DerivedColumn& column : derived) cells.push_back(column.label(costs));
  return join(cells, "  ");
}

std::string ListingStyle::margin(const Costs* costs) const {
  const std::string numbers = costs != nullptr && has_samples(*costs) ? counts(*costs) + " " : "";
  return fmt::format("{:{}}:", numbers, 16 * total.size() + 9 * derived.size() - 1);
}

std::string ListingStyle::heated(std::string text, const Costs& costs) const {
  constexpr double kHot = 5;
  constexpr double kWarm = 0.5;
  if (!colour || !reaches(costs, total, kWarm)) return text;
  return fmt::format("\x1b[{}m{}\x1b[0m", reaches(costs, total, kHot) ? "1;31" : "33", text);
}

std::string ListingStyle::safe(std::string_view source) const {
  return to_terminal ? printable_line(source) : std::string(source);
}

std::vector<bool> ListingStyle::visible(std::size_t count,
                                        const std::vector<std::size_t>& sampled) const {
  std::vector<bool> shown(count, !context);
  std::size_t next = 0;
  for (const std::size_t line : sampled) {
    const std::size_t reach = context.value_or(0);
    next = std::max(next, line - std::min(line, reach));
    for (; next < std::min(count, line + reach + 1); ++next) shown[next] = true;
  }
  return shown;
}

bool has_samples(const Costs& costs) {
  return std::ranges::any_of(costs, [](const Cost& cost) { return !cost.is_zero(); });
}

std::string in_comment(std::string_view text) {
  return absl::StrReplaceAll(printable(text), {{"*/", "* /"}});
}

std::string comment_block(const std::vector<std::string>& lines) {
  std::string text = "/* \n";
  for (const std::string& line : lines) text += " * " + in_comment(line) + "\n";
  return text + " */\n";
}

}  // namespace opsample
