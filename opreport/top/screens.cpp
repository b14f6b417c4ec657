#include "opreport/top/screens.h"

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/waits.h"
#include "libsample/query/open_profile.h"
#include "libsample/render/labels.h"
#include "opreport/top/views.h"

namespace opsample {
namespace {

void keep_one_event(Profile& profile, std::size_t event) {
  if (profile.columns.empty()) return;
  event %= profile.columns.size();
  std::erase_if(profile.entries, [&](const Entry& entry) { return entry.column != event; });
  for (Entry& entry : profile.entries) entry.column = 0;
  profile.columns = {profile.columns[event]};
}

// An entry for each site of a stack that lies in the image, so that only its DWARF is read. Those
// of one stack share a `slice`, and the first has event 0 if it was sampled itself.
void keep_sites_in(Profile& profile, const std::string& image) {
  std::vector<Entry> kept;
  for (std::uint32_t index = 0; index < profile.entries.size(); ++index) {
    const Entry& entry = profile.entries[index];
    const auto keep = [&](const Site* site, std::size_t column) {
      if (site != nullptr && site->image->row.path == image)
        kept.push_back({.column = column, .site = site, .cost = entry.cost, .slice = index});
    };
    keep(entry.site, 0);
    for (const Caller* caller = entry.callers; caller != nullptr; caller = caller->parent)
      keep(caller->site, 1);
  }
  profile.entries = std::move(kept);
  profile.columns.push_back(profile.columns.front());
}

std::string summary_of(const Profile& profile) {
  const Column& event = profile.columns.front();
  const Cost total = profile.total().front();
  if (event.row.is_level())
    return fmt::format("{}: {}, {}", printable(event.row.name), totals_label(event, total, total),
                       printable(profile.runs.back().target));
  const double seconds = in_seconds(profile.time.length());
  const double rate = seconds > 0 ? static_cast<double>(total.weight) / seconds : 0;
  return fmt::format("{}: {} in {:.1f} s, {}{}, {}", printable(event.row.name),
                     counted(total.samples, sample_noun(event)), seconds,
                     event.row.measures_time() ? fmt::format("load {:.2f}", rate / 1e9)
                                               : format_amount(rate, event.row.unit) + "/s",
                     event.lost() > 0 ? fmt::format(", {} lost", event.lost()) : "",
                     printable(profile.runs.back().target));
}

}  // namespace

ScreenMaker::ScreenMaker(std::string session_file, Naming naming, SourcePaths sources,
                         ShownFrames frames)
    : file_(std::move(session_file)),
      naming_(std::move(naming)),
      sources_(std::move(sources)),
      frames_(frames) {}

Profile ScreenMaker::load(const Query& query, const Focus& focus) {
  constexpr std::size_t kMostOpenImages = 256;
  if (symbols_.size() > kMostOpenImages) symbols_.clear();
  naming_.kept = &symbols_;
  ReportRequest request{{file_}, {}, {}, {}, {}, naming_, sources_};
  request.frames = frames_;
  if (focus.own_code) request.own_code = focus.own_code_pattern;
  Selection& selection = request.selection;
  selection.time = focus.time;
  selection.kernel = focus.kernel;
  selection.user = focus.user;
  selection.may_be_empty = selection.is_live = true;
  if (query.pid) selection.pids = {*query.pid};
  if (query.tid) selection.tids = {*query.tid};
  Profile profile = open_profile(
      request,
      {.threads = query.subject == Subject::kThreads, .stacks = query.subject >= Subject::kCallers},
      query.subject == Subject::kFunctions ? Names::kFunctions : Names::kNone);
  const auto first = std::ranges::find(profile.columns, focus.first_kind,
                                       [](const Column& event) { return event.row.kind; });
  keep_one_event(profile, focus.event + static_cast<std::size_t>(first - profile.columns.begin()));
  // A function's callers and callees lie in other images too.
  if (!query.image.empty() && query.subject < Subject::kCallers)
    std::erase_if(profile.entries,
                  [&](const Entry& entry) { return entry.site->image->row.path != query.image; });
  return profile;
}

void ScreenMaker::fill(Screen& screen, Profile& profile, const Query& query, const Focus& focus) {
  if (query.subject == Subject::kSource) {
    const Cost total = profile.total().front();
    keep_sites_in(profile, query.function.image);
    Naming with_lines = naming_;
    with_lines.lines = true;
    if (!focus.own_code) name_code(profile, with_lines);  // which has named it already
    SourceFiles sources(sources_);
    return show_source(screen, profile, query, total, sources);
  }
  query.subject == Subject::kCallers ? show_callers(screen, profile, query)
                                     : show_ranking(screen, profile, query);
}

Screen ScreenMaker::make(const Query& query, const Focus& focus) {
  Screen screen{"waiting for the first samples"};
  try {
    Profile profile = load(query, focus);
    if (profile.columns.empty()) return screen;
    screen.summary = summary_of(profile);
    screen.span = {profile.origin + profile.time.start, profile.origin + profile.time.end};
    fill(screen, profile, query, focus);
  } catch (const Error& error) {
    screen.rows = {{printable(error.what())}};
  }
  return screen;
}

}  // namespace opsample
