#include "opreport/html/page_report.h"

#include <functional>

#include "libsample/base/error.h"
#include "libsample/profile/operations.h"
#include "libsample/render/caveats.h"
#include "opreport/html/page.h"

namespace opsample {
namespace {

// For a page's chart, which the blocks that are left at the end can't give.
std::optional<Profile> live_heap_over_time(const Profile& shown, ReportRequest request) {
  if (!shown.has_allocations) return std::nullopt;
  select_live_heap(request.selection);
  request.shows_progress = false;
  return open_profile(request, {.times = true, .heap_changes = true}, Names::kNone);
}

// For a page's I/O view. Exact counts can't be selected by code, so such a page has none.
std::optional<Profile> operations_over_time(const Profile& shown, ReportRequest request) {
  Selection& selection = request.selection;
  if (!has_syscalls(shown) || selection.needs_code() || request.edits.needs_stacks())
    return std::nullopt;
  selection.events.clear();
  selection.causes = selection.excluded_causes = {};
  selection.may_be_empty = true;
  request.shows_progress = false;
  return open_profile(request, {.threads = true, .stacks = true, .times = true, .operations = true},
                      Names::kLines);
}

// Each choice of frames has its own functions and tree, so a page holds a profile for each.
std::string page_of(const PageSubject& subject,
                    const std::function<std::string(ShownFrames)>& data_with,
                    Presenter& presenter) {
  OtherFrames others;
  for (const ShownFrames frames :
       {ShownFrames::kMixed, ShownFrames::kScript, ShownFrames::kNative}) {
    if (subject.new_side().languages.empty() || frames == subject.new_side().frames) continue;
    try {
      others[frames] = data_with(frames);
    } catch (const Error&) {
      continue;  // the selection, as of a function, leaves nothing there
    }
  }
  Page page = html_page(subject, others);
  presenter.caveat(page.problems);
  return std::move(page.html);
}

}  // namespace

std::string page_report(const Profile& profile, const std::vector<std::string>& its_caveats,
                        const ReportRequest& request, const PageSettings& settings,
                        SourceFiles& sources, Presenter& presenter) {
  const Layout& layout = settings.layout;
  const auto heap = live_heap_over_time(profile, request);
  const auto subject_of = [&](const Profile& shown, const std::vector<std::string>& doubts,
                              const ReportRequest& asked, SourceFiles& files) {
    return PageSubject{.profile = shown,
                       .sources = files,
                       .with_source = layout.with_source,
                       .command_line = layout.command_line,
                       .caveats = doubts,
                       .own_code = settings.own_code,
                       .live_heap = heap ? &*heap : nullptr,
                       .operations = operations_over_time(shown, asked)};
  };
  const auto data_with = [&](ShownFrames frames) {
    ReportRequest other = request;
    other.frames = frames;
    other.shows_progress = false;
    const Profile shown = open_profile(other, layout.detail(), layout.names());
    SourceFiles files(other.sources);
    return page_data(subject_of(shown, caveats(shown, layout.shown_names()), other, files));
  };
  return page_of(subject_of(profile, its_caveats, request, sources), data_with, presenter);
}

std::string page_report(const OpenedComparison& opened, const ComparisonRequest& request,
                        const PageSettings& settings, SourceFiles& sources, Presenter& presenter) {
  const Layout& layout = settings.layout;
  const auto subject_of = [&](const OpenedComparison& sides, const ComparisonRequest& asked,
                              SourceFiles& files) {
    return PageSubject{.profile = sides.comparison.joined(),
                       .sources = files,
                       .with_source = layout.with_source,
                       .command_line = layout.command_line,
                       .caveats = sides.caveats,
                       .own_code = settings.own_code,
                       .comparison = &sides.comparison,
                       .request = &asked};
  };
  const auto data_with = [&](ShownFrames frames) {
    ComparisonRequest other = request;
    other.old_side.frames = other.new_side.frames = frames;
    other.old_side.shows_progress = other.new_side.shows_progress = false;
    SourceFiles files(other.new_side.sources);
    const OpenedComparison sides =
        open_comparison(other, layout.detail(), layout.names(), layout.shown_names(), files);
    return page_data(subject_of(sides, other, files));
  };
  return page_of(subject_of(opened, request, sources), data_with, presenter);
}

}  // namespace opsample
