#include "opannotate/annotate_options.h"

#include <unistd.h>

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/profile/waits.h"
#include "libsample/render/labels.h"
#include "libsample/terminal/cost_columns.h"

namespace opsample {
namespace {

constexpr const char* kAllFiles = "Output all files";
constexpr const char* kSelectedFiles = "Output the selected files";

bool any_matches(const std::vector<std::string>& patterns, std::string_view path) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return glob_matches(pattern, path) || glob_matches("*/" + pattern, path) ||
           std::ranges::any_of(split(path, '/'),
                               [&](std::string_view part) { return glob_matches(pattern, part); });
  });
}

std::optional<AssemblyRequest> read_assembly(const Arguments& arguments) {
  if (!arguments.has("assembly")) {
    if (arguments.has("objdump") || arguments.has("objdump-params"))
      throw UsageError("objdump is used only with --assembly (-a)");
    return std::nullopt;
  }
  if (arguments.has("output-dir"))
    throw UsageError("--output-dir is for source files; redirect assembly with >");
  if (arguments.has("children"))
    throw UsageError("--children is for source lines; leave out --assembly");
  if (arguments.has("own-code"))
    throw UsageError("--own-code is for source lines; leave out --assembly");
  AssemblyRequest request{.with_source = arguments.has("source")};
  request.objdump.program = arguments.value("objdump").value_or(request.objdump.program);
  for (const std::string& parameters : arguments.values("objdump-params")) {
    for (std::string_view rest = parameters; !trim(rest).empty();)
      request.objdump.parameters.emplace_back(take_word(rest));
  }
  return request;
}

}  // namespace

bool AnnotateOptions::lists_scripts_of(const Profile& profile) const {
  return !profile.named_scripts.empty() && format == Format::kText && !assembly &&
         included_files.empty();
}

void AnnotateOptions::list_scripts(const Profile& profile, const ReportRequest& request) {
  only_files.insert(profile.named_scripts.begin(), profile.named_scripts.end());
  style.inclusive |= !request.frames && !request.own_code && !profile.callers.empty();
  std::ranges::replace(introduction, kAllFiles, kSelectedFiles);
}

bool AnnotateOptions::selects_file(std::string_view path) const {
  return (only_files.empty() || only_files.contains(std::string(path))) &&
         (included_files.empty() || any_matches(included_files, path)) &&
         !any_matches(excluded_files, path);
}

std::string AnnotateOptions::opening_comment(const Profile& profile, const Costs& selected,
                                             const Costs& listed) const {
  const Costs shown = style.inclusive ? style.total : selected;
  if (presentation.is_terminal)
    return terminal_header(profile, style.inclusive ? shown : listed, presentation);
  std::vector<std::string> lines = introduction;
  std::ranges::copy(header_lines(profile, shown), std::back_inserter(lines));
  for (std::size_t i = 0; i < listed.size(); ++i) {
    if (listed[i] == selected[i] || style.inclusive ||
        profile.columns[i].row.kind == EventKind::kWallClock)
      continue;
    lines.push_back(fmt::format(
        "Listed below{}: {} of {}; the others have no {}",
        profile.columns[i].part ? fmt::format(", in column {}", i + 1) : "",
        profile.columns[i].shows_time ? count_label(profile.columns[i], listed[i]) + " ms"
        : profile.columns[i].row.is_of_heap()
            ? weight_label(profile.columns[i].row, listed[i].weight)
            : counted(listed[i].samples, "sample"),
        profile.columns[i].row.name, assembly ? "code to show" : "source text"));
  }
  if (std::ranges::any_of(profile.columns, &Column::shows_weight)) {
    std::vector<std::string> titles;
    std::ranges::transform(profile.columns, std::back_inserter(titles), count_title);
    lines.push_back(fmt::format("In the margin, each with its percentage: {}", join(titles, ", ")));
  }
  for (const DerivedColumn& column : style.derived)
    lines.push_back(fmt::format("After the events' figures: {}", column.title));
  return comment_block(lines);
}

std::string AnnotateOptions::closing_comment(const std::string& rest) const {
  if (rest.empty()) return {};
  return presentation.is_terminal ? presentation.paragraph(rest, Ink::kFaint)
                                  : comment_block({rest});
}

std::string AnnotateOptions::data_text(const Document& document) const {
  return format == Format::kJson ? to_json(document) : to_csv(document);
}

OptionGroup listing_options() {
  return {
      "Listings",
      {{"source", 's', "", "annotate the source"},
       {"assembly", 'a', "",
        "annotate the sampled functions' instructions; with -s, among their source lines"},
       {"children", 0, "", "with -s, give each line the cost of all that it inlines and calls too"},
       {"context", 0, "N", "print only N lines around those with samples"},
       {"include-file", 0, "GLOBS", "only these source files"},
       {"exclude-file", 0, "GLOBS", "all but these source files"},
       {"search-dirs", 'd', "DIRS", "also look here for sources"},
       {"base-dirs", 'b', "PREFIXES", "take these off source paths before searching"},
       {"output-dir", 'o', "DIR", "write each annotated file below this folder"},
       {"objdump", 0, "PATH", "the disassembler, for another architecture"},
       {"objdump-params", 0, "WORDS", "more options for it, such as '-M intel'"},
       {"format", 0, "FORMAT", "text, json or csv"},
       {"merge", 'm', "LIST", "join the columns of --separate: cpu, tid or tgid"}}};
}

AnnotateOptions read_annotate_options(const Arguments& arguments) {
  AnnotateOptions options{
      .format = static_cast<AnnotateOptions::Format>(
          choose(arguments.value("format").value_or("text"), "--format", {"text", "json", "csv"})),
      .assembly = read_assembly(arguments),
      .output_folder = arguments.value("output-dir"),
      .included_files = arguments.list("include-file"),
      .excluded_files = arguments.list("exclude-file")};
  const bool is_text = options.format == AnnotateOptions::Format::kText;
  if (is_text && !arguments.has("source") && !options.assembly) {
    throw UsageError("say what to annotate: --source (-s), --assembly (-a), or both");
  }
  if (options.output_folder && (!is_text || options.output_folder->empty())) {
    throw UsageError(
        "--output-dir takes a folder for text listings; redirect other formats with >");
  }
  options.own_code = arguments.has("own-code");
  options.presentation = read_presentation(arguments, is_text && !options.output_folder, true);
  if (options.presentation.rows && options.output_folder)
    throw UsageError("--output-dir writes whole files; leave out --rows");
  constexpr std::uint32_t kContextOfRows = 2;
  if (options.presentation.rows) options.style.context = kContextOfRows;
  if (const auto context = arguments.value("context")) {
    options.style.context =
        static_cast<std::uint32_t>(parse_count(*context, "--context", 0, 1'000'000));
  }
  options.style.inclusive = arguments.has("children");
  options.style.to_terminal = !options.output_folder && ::isatty(STDOUT_FILENO) != 0;
  options.style.colour = !options.output_folder && wants_colour();
  const bool selects_files = !options.included_files.empty() || !options.excluded_files.empty();
  options.introduction = {"Command line: " + arguments.command_line(),
                          "",
                          "Interpretation of command line:",
                          options.assembly ? "Output annotated assembly listing with samples"
                                           : "Output annotated source file with samples",
                          selects_files ? kSelectedFiles : kAllFiles,
                          ""};
  return options;
}

}  // namespace opsample
