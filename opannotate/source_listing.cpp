#include "opannotate/source_listing.h"

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/render/labels.h"

namespace opsample {
namespace {

std::string trailing_comments(const AnnotatedFile& file, std::uint32_t number,
                              const LineCosts* costs, const ListingStyle& style) {
  std::string text;
  if (const auto parts = costs != nullptr ? costs->destinations.of(0) : Destinations::Parts();
      !parts.empty())
    text += fmt::format(" /* went to: {} */", in_comment(destinations_label(parts)));
  if (costs != nullptr && has_samples(costs->inlined))
    text += fmt::format(" /* inlined: {} */", style.counts(costs->inlined));
  if (costs != nullptr && has_samples(costs->called))
    text += fmt::format(" /* calls: {} */", style.counts(costs->called));
  const auto [first, last] = file.functions.equal_range(number);
  for (auto entry = first; entry != last; ++entry) {
    text += fmt::format(" /* {} total: {} */", in_comment(function_label(*entry->second.function)),
                        style.counts(entry->second.costs));
  }
  return text;
}

std::string listing_line(const AnnotatedFile& file, std::uint32_t number, std::string_view line,
                         const ListingStyle& style) {
  const std::string_view body = without_line_end(line);
  const std::string_view end = line.substr(body.size());
  const auto sampled = file.lines.find(number);
  const LineCosts* costs = sampled == file.lines.end() ? nullptr : &sampled->second;
  const Costs in_margin = costs == nullptr ? Costs() : style.inclusive ? costs->all() : costs->own;
  std::string text =
      style.margin(&in_margin) + style.safe(body) + trailing_comments(file, number, costs, style);
  if (costs != nullptr) text = style.heated(std::move(text), costs->all());
  return text.append(end.empty() || style.to_terminal ? "\n" : end);
}

}  // namespace

std::string file_comment(const AnnotatedFile& file, const SourceFile& source,
                         const ListingStyle& style) {
  std::vector<std::string> lines{fmt::format("Total samples for file : \"{}\"", file.path), "",
                                 style.counts(file.total.own)};
  if (has_samples(file.total.inlined))
    lines.push_back(style.counts(file.total.inlined) + " more in code inlined from other files");
  if (has_samples(file.total.called))
    lines.push_back(style.counts(file.total.called) + " more in functions that it calls");
  if (source.path != file.path && !source.is_archived) lines.push_back("read from " + source.path);
  if (source.is_newer_than_code)
    lines.emplace_back(
        "warning: it is newer than the build, so the samples may be beside the wrong lines");
  if (!file.image->build_mark.empty())
    lines.push_back("in the build " + image_label(*file.image, true));
  return comment_block(lines);
}

std::vector<std::uint32_t> listed_lines(const AnnotatedFile& file, const SourceText& text,
                                        const ListingStyle& style) {
  std::vector<std::size_t> sampled;
  for (const auto& [number, costs] : file.lines) sampled.push_back(number - 1);
  std::vector<bool> shown = style.visible(text.line_count(), sampled);
  for (const auto& [number, total] : file.functions) {
    if (number <= shown.size()) shown[number - 1] = true;
  }
  std::vector<std::uint32_t> numbers;
  for (std::uint32_t number = 1; number <= text.line_count(); ++number) {
    if (shown[number - 1]) numbers.push_back(number);
  }
  // The file has been cut short since the build; its samples must still add up.
  for (auto entry = file.lines.upper_bound(text.line_count()); entry != file.lines.end(); ++entry)
    numbers.push_back(entry->first);
  return numbers;
}

std::string source_listing(const AnnotatedFile& file, const SourceText& text,
                           const ListingStyle& style) {
  std::string listing;
  std::uint32_t last = 0;
  for (const std::uint32_t number : listed_lines(file, text, style)) {
    if (number > text.line_count()) {
      listing += listing_line(
          file, number, fmt::format("/* line {} is past the end of the file */", number), style);
      continue;
    }
    if (std::exchange(last, number) + 1 != number)
      listing += fmt::format("{}/* line {} */\n", style.margin(nullptr), number);
    listing += listing_line(file, number, text.line(number), style);
  }
  return listing;
}

}  // namespace opsample
