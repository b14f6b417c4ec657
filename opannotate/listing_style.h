#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "libsample/render/derived.h"

namespace opsample {

// The margin and comments of OProfile's listings, for source and assembly alike.
struct ListingStyle {
  std::vector<Column> events{};
  Costs total;                           // what percentages are of
  std::optional<std::uint32_t> context;  // if set, only this many lines around those with samples
  bool inclusive = false;                // the margin also counts what a line inlines and calls
  bool colour = false;
  bool to_terminal = false;
  std::vector<DerivedColumn> derived{};

  // "   343 76.9058", for each event.
  std::string counts(const Costs& costs) const;
  // Counts, or blanks if `costs` is null or empty, and a colon.
  std::string margin(const Costs* costs) const;
  // Colours the text by its share, on a terminal.
  std::string heated(std::string text, const Costs& costs) const;
  // A file's bytes as they are, unless they would act on a terminal.
  std::string safe(std::string_view source) const;
  // Which of `count` lines to print, given those that have samples.
  std::vector<bool> visible(std::size_t count, const std::vector<std::size_t>& sampled) const;
};

bool has_samples(const Costs& costs);
// Text that can't end the comment that it is put in.
std::string in_comment(std::string_view text);
std::string comment_block(const std::vector<std::string>& lines);

}  // namespace opsample
