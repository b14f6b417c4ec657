#include "opreport/html/page_recording.h"

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/profile/waits.h"
#include "libsample/query/comparison_header.h"
#include "libsample/render/change_labels.h"
#include "libsample/render/labels.h"

namespace opsample {
namespace {

std::vector<Fields> fact_fields(const PageSubject& subject) {
  std::vector<Fields> facts;
  const auto add = [&](std::string_view name, const std::string& text) {
    facts.emplace_back().add("name", printable(name));
    facts.back().add("text", printable(text));
  };
  const Profile& profile = subject.new_side();
  const RunRow& run = profile.runs.front();
  if (subject.comparison != nullptr) {
    for (const std::string& line : comparison_header(*subject.request, *subject.comparison)) {
      if (line.starts_with("Old: ") || line.starts_with("New: "))
        add(line.substr(0, 3), line.substr(5));
    }
  } else {
    add("Target", run.target + other_runs_label(profile));
    add("Time", profile.is_time_selected
                    ? time_label(profile)
                    : fmt::format("{} from {}", format_duration(profile.recorded),
                                  format_local_time(profile.origin)));
  }
  add("Machine", fmt::format("{}: {} × {}, Linux {} on {}", run.host, run.cpus, run.cpu_model,
                             run.kernel, run.machine));
  const Costs total = profile.total();
  for (std::size_t event = 0; event < total.size(); ++event) {
    const EventRow& row = profile.columns[event].row;
    const std::string totals = totals_label(profile.columns[event], total[event], total[event]);
    add(row.name, (row.is_of_heap()     ? ""
                   : row.frequency != 0 ? fmt::format("{} Hz; ", row.frequency)
                   : row.period != 0    ? fmt::format("period {}; ", row.period)
                                        : "") +
                      totals);
  }
  add("This page", subject.command_line);
  return facts;
}

std::vector<Fields> trust_fields(const PageSubject& subject,
                                 const std::vector<std::string>& left_out) {
  std::vector<Fields> notes;
  const auto add = [&](std::string text, bool is_good) {
    if (const auto at = text.find("warning: "); at <= std::string_view("both: ").size())
      text.erase(at, std::string_view("warning: ").size());
    const bool starts_with_a_word =
        text.find_first_not_of("abcdefghijklmnopqrstuvwxyz") == text.find_first_of(" :");
    if (starts_with_a_word)
      text.front() = static_cast<char>(std::toupper(static_cast<unsigned char>(text.front())));
    notes.emplace_back().add("text", printable(text));
    notes.back().add("is_good", is_good);
  };
  const Profile& profile = subject.new_side();
  std::uint64_t named = 0;
  std::uint64_t all = 0;
  for (const Entry& entry : profile.entries) {
    all += entry.cost.samples;
    named += entry.site->function().name.empty() ? 0 : entry.cost.samples;
  }
  if (subject.comparison != nullptr)
    add("★" + std::string(noise_label(subject.comparison->events().front()).substr(1)), true);
  if (std::ranges::all_of(profile.columns,
                          [](const Column& event) { return event.losses.empty(); }))
    add("No samples were lost", true);
  constexpr double kGoodShare = 95;
  if (auto endings = profile.stack_endings(0); !endings.empty())
    add(stacks_label(profile, 0),
        percent_of(endings[StackEnding::kWhole], profile.total().front().samples) >= kGoodShare);
  add(fmt::format("{:.1f}% of the samples are in named functions", percent_of(named, all)),
      percent_of(named, all) >= kGoodShare);
  if (lacks_causes(subject.profile))
    add("The causes of waits were not recorded, as without root; record with `sudo operf "
        "--off-cpu`",
        false);
  std::vector<std::string> about_sources = subject.sources.warnings();
  constexpr std::size_t kMostSourcesNamed = 2;
  if (const std::size_t count = about_sources.size(); count > kMostSourcesNamed + 1) {
    about_sources.resize(kMostSourcesNamed);
    about_sources.push_back(fmt::format(
        "{} more source files may not fit; the source view says which", count - kMostSourcesNamed));
  }
  for (const auto& lines :
       {std::vector(subject.caveats.rbegin(), subject.caveats.rend()), about_sources, left_out}) {
    for (const std::string& line : lines) add(line, false);
  }
  return notes;
}

std::vector<Fields> event_fields(const PageSubject& subject) {
  const std::vector<PageSubject::Series> columns = subject.columns();
  const Costs totals = subject.profile.total();
  std::vector<Fields> events(columns.back().event + 1);
  for (std::size_t event = 0; event < events.size(); ++event) {
    std::array<std::uint64_t, 2> runs{};
    std::uint64_t period = 1;
    const Column* about = nullptr;
    for (std::size_t column = 0; column < columns.size(); ++column) {
      if (columns[column].event != event) continue;
      about = &subject.profile.columns[column];
      ++runs[columns[column].is_old ? 0 : 1];
      period = std::max(period,
                        totals[column].weight / std::max<std::uint64_t>(totals[column].samples, 1));
    }
    events[event].add("name", printable(about->row.name));
    events[event].add("unit", std::string(to_text(about->row.unit)));
    events[event].add("is_waits", about->row.kind == EventKind::kWaits);
    events[event].add("is_calls", about->row.is_of_operations());
    events[event].add("is_level", about->row.is_level());
    events[event].add("period", about->shows_time ? kWaitResolution : period);
    events[event].add("old_runs", std::max<std::uint64_t>(runs[0], 1));
    events[event].add("runs", runs[1]);
  }
  return events;
}

std::vector<Fields> ratio_fields(const PageSubject& subject) {
  std::vector<Fields> ratios;
  if (subject.comparison != nullptr) return ratios;
  for (const RatioColumn& column : ratio_columns(subject.profile)) {
    Fields& fields = ratios.emplace_back();
    fields.add("title", std::string(column.ratio->title));
    fields.add("above", std::uint64_t{column.numerator});
    fields.add("below", std::uint64_t{column.denominator});
    fields.add("is_percent", column.ratio->is_percent);
  }
  return ratios;
}

// The live bytes at the end of each bucket.
std::vector<Fields> live_heap_fields(const Profile* changes, const Axis& axis) {
  if (changes == nullptr) return {};
  std::vector<std::uint64_t> by_bucket(axis.columns);
  for (const Entry& entry : changes->entries)
    by_bucket[axis.column_of(changes->slices[entry.slice])] += entry.cost.weight;
  std::vector<Fields> levels;
  std::uint64_t level = 0;
  for (const std::uint64_t change : by_bucket) levels.emplace_back().add("bytes", level += change);
  return levels;
}

void add_tracks(Fields& about, const PageCosts& costs) {
  std::vector<Fields> threads;
  for (const PageThread& thread : costs.threads) {
    Fields& fields = threads.emplace_back();
    fields.add("name", printable(thread.name.empty() ? "[unnamed]" : thread.name));
    fields.add("process", std::uint64_t{thread.process});
    fields.add("pid", std::int64_t{raw(thread.pid)});
    fields.add("tid", std::int64_t{raw(thread.tid)});
  }
  std::vector<Fields> processes;
  for (const PageProcess& process : costs.processes) {
    Fields& fields = processes.emplace_back();
    fields.add("name", printable(process.name.empty() ? "[unnamed]" : process.name));
    fields.add("count", process.count);
    fields.add("pid", std::int64_t{raw(process.pid)});
  }
  about.add("processes", std::move(processes));
  about.add("threads", std::move(threads));
  std::vector<Fields> tracks;
  for (const PageTrack& track : costs.tracks) {
    Fields& fields = tracks.emplace_back();
    fields.add("thread", std::uint64_t{track.thread});
    fields.add("event", std::uint64_t{track.event});
    fields.add("state", std::string(state_name(track.state)));
    fields.add("is_at_work", is_at_work(track.state));
    fields.add("is_old", track.is_old);
    fields.add("period", track.period);
  }
  about.add("tracks", std::move(tracks));
}

}  // namespace

void describe_recording(Fields& about, const PageSubject& subject, const PageCosts& costs,
                        const std::vector<std::string>& left_out) {
  const Profile& profile = subject.new_side();
  const RunRow& run = profile.runs.front();
  const std::string title = run.target == kWholeSystem ? run.host + ", " + run.target : run.target;
  about.add("title", printable((subject.comparison != nullptr ? "What changed in " : "") + title));
  about.add("is_comparison", subject.comparison != nullptr);
  about.add("has_stacks", !profile.callers.empty());
  about.add("lacks_causes", lacks_causes(subject.profile));
  about.add("begins_with_own_code", subject.own_code.has_value());
  about.add("sessions", std::max<std::uint64_t>(profile.sessions, 1));
  about.add("cpus", std::max<std::int64_t>(run.cpus, 1));
  about.add("since_ns", costs.time.start.count());
  about.add("until_ns", costs.time.end.count());
  about.add("start_ns", costs.axis.start.count());
  about.add("step_ns", costs.axis.step.count());
  about.add("buckets", std::uint64_t{costs.axis.columns});
  about.add("facts", fact_fields(subject));
  about.add("trust", trust_fields(subject, left_out));
  about.add("events", event_fields(subject));
  about.add("ratios", ratio_fields(subject));
  about.add("live_heap", live_heap_fields(subject.live_heap, costs.axis));
  add_tracks(about, costs);
}

}  // namespace opsample
