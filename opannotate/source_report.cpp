#include "opannotate/source_report.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/cli/progress.h"
#include "libsample/profile/table.h"
#include "libsample/render/labels.h"
#include "opannotate/hottest_rows.h"
#include "opannotate/missing_sources.h"
#include "opannotate/source_listing.h"
#include "opannotate/terminal_listing.h"

namespace opsample {
namespace {

namespace fs = std::filesystem;

std::string data_text(const Profile& profile, const AnnotatedSource& source,
                      const AnnotateOptions& options, SourceFiles& sources) {
  Document document{profile, Costs(profile.columns.size())};
  for (const LineRow& row : source.rows) {
    add_costs(document.shown, row.costs.own);
    for (std::size_t event = 0; event < profile.columns.size(); ++event) {
      if (row.costs.all()[event].is_zero()) continue;
      Fields& fields = document.add_row(event);
      add_line_fields(fields, row, sources);
      fields.add_cost(row.costs.own[event]);
      document.add_ratios(row.costs.own);
      fields.add_cost(row.costs.inlined[event], "inlined_samples", "inlined_weight");
      if (options.style.inclusive)
        fields.add_cost(row.costs.all()[event], "inclusive_samples", "inclusive_weight");
      if (options.own_code) fields.add_destinations(row.costs.destinations.of(event));
    }
  }
  return options.data_text(document);
}

// Takes out the files that can't be read, and says which they are.
std::string drop_missing(std::vector<AnnotatedFile>& files, SourceFiles& sources,
                         const Costs& total) {
  MissingSources missing;
  Costs costs(total.size());
  std::erase_if(files, [&](const AnnotatedFile& file) {
    const SourceFile& source = sources.open(file.path, *file.image);
    if (source.text) return false;
    add_costs(costs, file.total.own);
    missing.add(file.path, source);
    return true;
  });
  return missing.empty() ? ""
                         : missing.message(percent_of(costs.front().weight, total.front().weight));
}

void suggest_context(const std::vector<AnnotatedFile>& files, const AnnotateOptions& options,
                     SourceFiles& sources, Presenter& presenter) {
  constexpr std::uint64_t kTooManyToRead = 5000;
  std::uint64_t lines = 0;
  for (const AnnotatedFile& file : files)
    lines += sources.open(file.path, *file.image).text->line_count();
  if (lines > kTooManyToRead && !options.style.context && !options.output_folder)
    presenter.hint(
        {fmt::format("listing {} whole, {} lines; --context=2 keeps those around the samples",
                     counted(files.size(), "file"), lines)});
}

// Its margin may look cold, since that has only the samples of the line's own instructions.
void point_to_hottest_line(const Profile& profile, const std::vector<AnnotatedFile>& files,
                           Presenter& presenter) {
  const std::vector<Row> rows = aggregate(profile, {.image = true, .lines = Grouping::Lines::kOwn});
  const auto weight_of = [](const Row& row) { return row.costs.front().weight; };
  const Row& hottest = *std::ranges::max_element(rows, {}, weight_of);
  for (const AnnotatedFile& file : files) {
    if (file.path != hottest.key.line.file || file.image != hottest.key.image) continue;
    const auto line = file.lines.find(hottest.key.line.line);
    if (line == file.lines.end() || 2 * line->second.own.front().weight >= weight_of(hottest))
      return;
    presenter.hint(
        {fmt::format("the hottest line is {} with {:.1f}%, mostly in code that is inlined at it; "
                     "`opreport --lines` with the same selection ranks the others",
                     line_label(hottest.key.line, false),
                     percent_of(weight_of(hottest), profile.total().front().weight))});
  }
}

void write_mirrored(const std::string& folder, const AnnotatedFile& file, const SourceFile& source,
                    bool is_ambiguous, std::string_view text) {
  fs::path path = fs::path(folder) / mirrored_path(file.path);
  if (is_ambiguous) path += "@" + image_label(*file.image, false);
  std::error_code failure;
  if (fs::equivalent(path, source.path, failure)) {
    throw Error("--output-dir={} would overwrite the source {}; choose another folder", folder,
                source.path);
  }
  fs::create_directories(path.parent_path(), failure);
  if (failure) throw Error("cannot create {}: {}", path.parent_path().native(), failure.message());
  write_file(path, text);
}

// The comments go last, so that the lines keep their numbers.
void write_files(const std::vector<AnnotatedFile>& files, const std::string& opening,
                 const AnnotateOptions& options, SourceFiles& sources) {
  std::map<std::string_view, int> images_of;
  for (const AnnotatedFile& file : files) ++images_of[file.path];
  for (const AnnotatedFile& file : files) {
    const SourceFile& found = sources.open(file.path, *file.image);
    write_mirrored(
        *options.output_folder, file, found, images_of[file.path] > 1,
        fmt::format("{}{}{}\n\n{}", found.text->has_byte_order_mark() ? kByteOrderMark : "",
                    source_listing(file, *found.text, options.style),
                    file_comment(file, found, options.style), opening));
  }
}

void warn_of_short_files(const std::vector<AnnotatedFile>& files, SourceFiles& sources,
                         Presenter& presenter) {
  for (const AnnotatedFile& file : files) {
    const SourceFile& found = sources.open(file.path, *file.image);
    if (file.lines.rbegin()->first <= found.text->line_count() || found.is_newer_than_code)
      continue;
    presenter.caveat(
        {fmt::format("warning: {} is shorter than the file that was compiled; give the right "
                     "version's folder with --search-dirs",
                     found.path)});
  }
}

}  // namespace

void select_files(AnnotatedSource& source, const AnnotateOptions& options, const Costs& total) {
  std::erase_if(source.files, [&](const AnnotatedFile& file) {
    return !options.selects_file(file.path) || !reaches(file.total.all(), total, options.threshold);
  });
  std::set<std::string_view> kept;
  for (const AnnotatedFile& file : source.files) kept.insert(file.path);
  std::erase_if(source.rows, [&](const LineRow& row) {
    return row.position.is_known() ? !kept.contains(row.position.file)
                                   : !options.included_files.empty();
  });
}

void add_line_fields(Fields& fields, const LineRow& row, SourceFiles& sources) {
  const CodeImage& image = *row.function->image;
  const SourceFile* file =
      row.position.is_known() ? &sources.open(row.position.file, image) : nullptr;
  fields.add_image(image);
  fields.add_function(*row.function);
  fields.add_line(row.position, image);
  fields.add_text("source",
                  file != nullptr && file->text ? trim(file->text->line(row.position.line)) : "",
                  file != nullptr && !file->text ? "the source file is " + file->problem : "");
}

void report_source(const Profile& profile, const AnnotateOptions& options, SourceFiles& sources,
                   Presenter& presenter) {
  AnnotatedSource source = with_progress(
      "adding up the lines", [&] { return annotate_source(profile, options.style.inclusive); });
  const bool has_lines = !source.files.empty();
  const CodeImage& costliest = *source.rows.front().function->image;
  select_files(source, options, options.style.total);
  const auto cut_to_rows = [&] {
    const auto rank = [&](const LineCosts& costs) {
      // By the figure that the margin shows.
      const bool is_own =
          !options.style.inclusive && (options.own_code || !options.presentation.is_terminal);
      return static_cast<double>((is_own ? costs.own : costs.all()).front().weight);
    };
    return options.presentation.rows ? keep_hottest_lines(source, *options.presentation.rows, rank)
                                     : Rest{};
  };
  if (options.format != AnnotateOptions::Format::kText) {
    cut_to_rows();
    const std::string text = data_text(profile, source, options, sources);
    presenter.caveat(sources.warnings());
    return presenter.show(text);
  }

  if (!has_lines)
    throw Error("there are no source lines for {}: {}", costliest.row.path, costliest.why_no_lines);
  if (source.files.empty() && !options.only_files.empty() && options.threshold == 0) {
    const std::string& path = *options.only_files.begin();
    const auto script = std::ranges::find_if(
        profile.images, [&](const CodeImage& image) { return image.row.path == path; });
    throw Error("there are no source lines for {}: {}", path, script->why_no_lines);
  }
  if (source.files.empty())
    throw Error("no source file passes the threshold and the file filters; loosen them");
  const std::string missing = drop_missing(source.files, sources, options.style.total);
  if (source.files.empty()) throw Error("{}", missing);
  if (!missing.empty()) presenter.caveat({missing});
  presenter.caveat(sources.warnings());
  warn_of_short_files(source.files, sources, presenter);
  suggest_context(source.files, options, sources, presenter);
  if (!options.style.inclusive && !options.presentation.is_terminal)
    point_to_hottest_line(profile, source.files, presenter);

  Costs selected(profile.columns.size());
  for (const LineRow& row : source.rows) add_costs(selected, row.costs.own);
  Costs listed(profile.columns.size());
  for (const AnnotatedFile& file : source.files) add_costs(listed, file.total.own);
  std::string text = options.opening_comment(profile, selected, listed);
  if (options.output_folder) {
    write_files(source.files, text, options, sources);
    presenter.tell();
    return notice(fmt::format("wrote {} below {}", counted(source.files.size(), "file"),
                              *options.output_folder));
  }
  const Rest rest = cut_to_rows();
  for (const AnnotatedFile& file : source.files) {
    const SourceFile& found = sources.open(file.path, *file.image);
    text += options.presentation.is_terminal
                ? terminal_source(profile, file, found, options)
                : fmt::format("{}\n\n{}", file_comment(file, found, options.style),
                              source_listing(file, *found.text, options.style));
  }
  presenter.show(text + options.closing_comment(rest_label(profile, rest)));
}

}  // namespace opsample
