#include "opannotate/assembly_report.h"

#include <algorithm>
#include <map>
#include <set>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/cli/progress.h"
#include "libsample/profile/table.h"
#include "libsample/render/labels.h"
#include "opannotate/hottest_rows.h"
#include "opannotate/terminal_listing.h"

namespace opsample {
namespace {

std::string source_line(SourceLine line, std::string_view note, const CodeImage& image,
                        const ListingStyle& style, SourceFiles& sources) {
  const SourceFile& file = sources.open(line.file, image);
  const std::string_view text = file.text ? file.text->line(line.line) : "";
  const std::string body = style.safe(without_line_end(text));
  return fmt::format("{}{}{}/* {}{} */\n", style.margin(nullptr), body, body.empty() ? "" : " ",
                     in_comment(line_label(line, false)), note);
}

// The user's own line, then the header's line within it, each only when it changes.
class SourceInterleaver {
 public:
  SourceInterleaver(const CodeImage& image, const ListingStyle& style, SourceFiles& sources)
      : image_(image), style_(style), sources_(sources) {}

  std::string lines_before(const InlineChain& chain) {
    if (chain.empty()) return {};
    const SourceLine own = own_frame_of(chain).position;
    const SourceLine innermost = chain.front().position;
    std::string text;
    if (own.is_known() && (own != own_ || (innermost == own && innermost != innermost_))) {
      text += source_line(own, "", image_, style_, sources_);
    }
    if (innermost.is_known() && innermost != own && (innermost != innermost_ || own != own_)) {
      text += source_line(innermost, ", inlined", image_, style_, sources_);
    }
    own_ = own;
    innermost_ = innermost;
    return text;
  }

 private:
  const CodeImage& image_;
  const ListingStyle& style_;
  SourceFiles& sources_;
  SourceLine own_;
  SourceLine innermost_;
};

std::string piece_text(const AnnotatedPiece& piece, const ListingStyle& style,
                       SourceFiles& sources) {
  const std::vector<AnnotatedInstruction>& code = piece.instructions;
  const std::string name = function_label(*piece.function);
  std::string text = fmt::format("\n{:016x} <{}>: /* {} total: {} */\n", raw(code.front().address),
                                 name, in_comment(name), style.counts(piece.total));
  std::vector<std::size_t> sampled;
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (has_samples(code[i].costs)) sampled.push_back(i);
  }
  const std::vector<bool> shown = style.visible(code.size(), sampled);
  SourceInterleaver interleaver(*piece.function->image, style, sources);
  for (std::size_t i = 0; i < code.size(); ++i) {
    if (!shown[i]) continue;
    if (i > 0 && !shown[i - 1]) text += style.margin(nullptr) + "\t...\n";
    text += interleaver.lines_before(code[i].source);
    text += style.heated(fmt::format("{}{:8x}:\t{}", style.margin(&code[i].costs),
                                     raw(code[i].address), style.safe(code[i].text)),
                         code[i].costs) +
            "\n";
  }
  return text;
}

void add_rows(Document& document, const AnnotatedPiece& piece, bool with_source) {
  const auto add = [&](const Costs& costs, const AnnotatedInstruction* instruction) {
    add_costs(document.shown, costs);
    for (std::size_t event = 0; event < costs.size(); ++event) {
      if (costs[event].is_zero()) continue;
      Fields& fields = document.add_row(event);
      fields.add_image(*piece.function->image);
      fields.add_function(*piece.function);
      fields.add_text("address",
                      instruction != nullptr ? fmt::format("{:#x}", raw(instruction->address)) : "",
                      piece.problem);
      fields.add_text("instruction", instruction != nullptr ? instruction->text : "");
      const bool has_line = instruction != nullptr && !instruction->source.empty();
      if (with_source)
        fields.add_line(has_line ? instruction->source.front().position : SourceLine{},
                        *piece.function->image);
      fields.add_cost(costs[event]);
    }
  };
  if (piece.instructions.empty()) add(piece.total, nullptr);
  for (const AnnotatedInstruction& instruction : piece.instructions)
    add(instruction.costs, &instruction);
}

std::string why_not_shown(const AnnotatedPiece& piece) {
  return fmt::format("no instructions for {}: {}", image_label(*piece.function->image, true),
                     piece.problem);
}

}  // namespace

void report_assembly(const Profile& profile, const AssemblyRequest& request,
                     const AnnotateOptions& options, SourceFiles& sources, Presenter& presenter) {
  std::vector<AnnotatedPiece> pieces =
      with_progress("disassembling", [&] { return annotate_assembly(profile, request); });
  std::erase_if(pieces, [&](const AnnotatedPiece& piece) {
    return !options.selects_file(piece.function->declared.file);
  });
  Costs selected(profile.columns.size());
  Costs shown(profile.columns.size());
  for (const AnnotatedPiece& piece : pieces) {
    add_costs(selected, piece.total);
    if (!piece.instructions.empty()) add_costs(shown, piece.total);
  }
  const Presentation& presentation = options.presentation;
  const Rest rest =
      presentation.rows ? keep_hottest_instructions(pieces, *presentation.rows) : Rest{};
  if (options.format != AnnotateOptions::Format::kText) {
    Document document{profile, Costs(profile.columns.size())};
    for (const AnnotatedPiece& piece : pieces) add_rows(document, piece, request.with_source);
    return presenter.show(options.data_text(document));
  }
  if (pieces.empty())
    throw Error("no function passes the threshold and the file filters; loosen them");

  std::vector<const CodeImage*> images;  // in the order of their costliest functions
  std::map<const CodeImage*, std::string> listings;
  std::set<std::string> problems;
  for (const AnnotatedPiece& piece : pieces) {
    const CodeImage* image = piece.function->image;
    if (piece.instructions.empty()) {
      problems.insert(why_not_shown(piece));
      continue;
    }
    if (!listings.contains(image)) images.push_back(image);
    listings[image] += presentation.is_terminal
                           ? terminal_assembly(profile, piece, options, sources)
                           : piece_text(piece, options.style, sources);
  }
  if (images.empty()) throw Error("{}", why_not_shown(pieces.front()));
  std::string text = options.opening_comment(profile, selected, shown);
  for (const CodeImage* image : images) {
    const std::string heading = "Image: " + image_label(*image, true);
    text += presentation.is_terminal ? presentation.paragraph(heading)
                                     : "\n" + comment_block({heading});
    text += listings[image];
  }
  presenter.caveat(std::vector(problems.begin(), problems.end()));
  presenter.caveat(sources.warnings());
  presenter.show(text + options.closing_comment(rest_label(profile, rest)));
}

}  // namespace opsample
