#include "opreport/text/explain.h"

#include <algorithm>
#include <set>

#include "libsample/base/child.h"
#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/query/open_profile.h"
#include "libsample/render/labels.h"
#include "libsample/symbols/image_symbols.h"

namespace opsample {
namespace {

// dpkg knows some files only by their path from before /lib became a link into /usr.
std::string debian_package_of(const std::string& path) {
  if (!path.starts_with('/') || path.find_first_of("*?[\\") != std::string::npos) return {};
  for (const std::string& known_as : {path, path.starts_with("/usr/") ? path.substr(4) : path}) {
    const CapturedRun run = run_and_capture({"dpkg-query", "--search", "--", known_as});
    if (run.status == 0 && !run.output.starts_with("diversion"))
      return run.output.substr(0, run.output.find_first_of(":,"));
  }
  return {};
}

std::string how_to_get_debug_info(const ImageRow& image) {
  const std::string package = debian_package_of(image.path);
  if (package.empty())
    return "build it with -g and don't strip it, or give the unstripped file's folder with "
           "--image-path";
  const std::string base =
      package.ends_with("-minimal") ? package.substr(0, package.rfind('-')) : package;
  return fmt::format(
      "install {}-dbgsym (from the distribution's debug archive) or {}-dbg, or fetch it with "
      "--debuginfod=URL",
      package, base);
}

// How many of an image's samples have a name and a line.
struct Coverage {
  std::uint64_t samples = 0;
  std::uint64_t named = 0;
  std::uint64_t with_lines = 0;
  std::set<std::string_view> reasons;

  void add(const Entry& entry) {
    const Function& function = entry.site->function();
    samples += entry.cost.samples;
    named += function.name.empty() ? 0 : entry.cost.samples;
    with_lines += entry.site->frames.front().position.is_known() ? entry.cost.samples : 0;
    if (function.name.empty()) reasons.insert(function.reason);
  }
};

std::string explain(const CodeImage& image, const Coverage& coverage,
                    const Presentation& presentation) {
  constexpr std::size_t kIndent = 12;
  const auto& [samples, named, with_lines, reasons] = coverage;
  std::string text = presentation.line(image_label(image, true), Ink::kBold);
  const auto add = [&](std::string_view label, std::string_view value) {
    const std::string line = fmt::format("  {:10}{}", label, printable(value));
    if (!value.empty())
      text += presentation.is_terminal ? wrapped(line, presentation.width, kIndent) : line + "\n";
  };
  add("kind", to_text(image.row.kind));
  add("build ID", image.row.identity.build_id.empty() ? "none" : image.row.identity.build_id);
  add("SHA-256", image.row.identity.content_hash);
  add("samples", fmt::format("{}; {:.1f}% have a function, {:.1f}% a source line", samples,
                             percent_of(named, samples), percent_of(with_lines, samples)));
  if (!image.saved_names.empty()) add("names", "saved in the session");
  if (image.symbols) {
    for (const Attempt& attempt : image.symbols->files().attempts)
      add("tried", attempt.path + ": " + attempt.outcome);
  }
  for (const std::string_view reason : reasons) add("unnamed", reason);
  if (with_lines < samples) add("no lines", image.why_no_lines);
  add("warning", image.debug_problem);
  if (!reasons.contains(image.row.problem)) add("warning", image.row.problem);
  const bool lacks_dwarf = image.symbols && image.symbols->files().code &&
                           !image.symbols->files().has_damaged_code && !image.symbols->has_lines();
  if (lacks_dwarf && image.row.kind == ImageKind::kElf)
    add("to do", how_to_get_debug_info(image.row));
  return text;
}

}  // namespace

std::string explain_image(const std::string& word, ReportRequest request,
                          const Presentation& presentation) {
  request.selection.images = {word};
  request.selection.idle = true;
  request.frames = ShownFrames::kNative;
  const Profile profile = open_profile(request, {}, Names::kLines);
  const bool has_samples =
      std::ranges::count(profile.entries, ThreadState::kRunning, &Entry::state) > 0;
  std::map<const CodeImage*, Coverage> coverage;
  std::set<const CodeImage*> programs;
  for (const Entry& entry : profile.entries) {
    const CodeImage* program = entry.task->application;
    // The program that was asked about has a part even if it only waits, or calls libraries.
    if (programs.insert(program).second && program != nullptr &&
        path_matches(std::string(base_name(word)), program->row.path))
      coverage.try_emplace(program);
    // A wait is no sample of the code that it is charged to.
    if (entry.state == ThreadState::kRunning || !has_samples)
      coverage[entry.site->image].add(entry);
  }
  std::vector<const CodeImage*> images;
  for (const CodeImage& image : profile.images) {
    if (coverage.contains(&image)) images.push_back(&image);
  }
  std::ranges::stable_sort(images, std::greater{}, [&](const CodeImage* image) {
    return std::pair(programs.contains(image), coverage[image].samples);
  });
  images.resize(std::min(images.size(), presentation.rows.value_or(images.size())));
  std::vector<std::string> parts;
  for (const CodeImage* image : images)
    parts.push_back(explain(*image, coverage[image], presentation));
  if (const std::size_t rest = coverage.size() - images.size())
    parts.push_back(fmt::format("and {}\n", counted(rest, "more image")));
  return join(parts, "\n");
}

}  // namespace opsample
