#include "opreport/text/timeline.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/render/labels.h"
#include "libsample/terminal/text_table.h"
#include "opreport/export/data_fields.h"
#include "opreport/text/time_axis.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostTracks = 20;
constexpr std::size_t kLabelWidth = 28;
constexpr std::size_t kFiguresWidth = 20;

struct Track {
  std::string label;
  std::vector<double> load;  // the weight a second in each column
  std::uint64_t weight = 0;
  RowKey key{};

  double peak() const { return std::ranges::max(load); }
};

// Processes; but the threads, if there is only one.
Grouping tracks_for(const Profile& profile, Grouping grouping) {
  if (grouping.has_groups() || grouping.image) return grouping;
  grouping.process = true;
  grouping.thread = std::ranges::all_of(profile.entries, [&](const Entry& entry) {
    return entry.task->pid == profile.entries.front().task->pid;
  });
  return grouping;
}

void spread(Track& track, const Axis& axis, Interval slice, std::uint64_t weight) {
  track.weight += weight;
  slice.end = std::max(slice.end, slice.start + 1ns);
  const auto first = static_cast<std::size_t>(std::max(slice.start - axis.start, 0ns) / axis.step);
  for (std::size_t column = first; column < axis.columns && axis.at(column) < slice.end; ++column) {
    const Nanoseconds overlap =
        std::min(slice.end, axis.at(column + 1)) - std::max(slice.start, axis.at(column));
    track.load[column] += static_cast<double>(weight) * in_seconds(overlap) /
                          in_seconds(slice.length()) / in_seconds(axis.step);
  }
}

// Until sum_up_levels(), the loads of a level are its changes.
void add_level_change(Track& track, const Axis& axis, Interval slice, std::uint64_t change) {
  track.weight += change;
  track.load[axis.column_of(slice)] += static_cast<double>(static_cast<std::int64_t>(change));
}

void sum_up_levels(std::vector<Track>& tracks) {
  for (Track& track : tracks)
    std::partial_sum(track.load.begin(), track.load.end(), track.load.begin());
}

std::string track_label(const RowKey& key, const Grouping& grouping) {
  std::string label = group_label(key, grouping);
  if (key.image == nullptr) return label;
  return label + (label.empty() ? "" : " ") +
         (key.function != nullptr ? frame_label(*key.function) : image_label(*key.image, false));
}

Track joined(std::string label, std::span<const Track> tracks) {
  Track sum{std::move(label), std::vector<double>(tracks.front().load.size())};
  for (const Track& track : tracks) {
    sum.weight += track.weight;
    std::ranges::transform(sum.load, track.load, sum.load.begin(), std::plus{});
  }
  return sum;
}

// A storm of short processes is a spike, though none of them is one.
std::vector<Track> join_namesakes(std::vector<Track> tracks, Grouping grouping,
                                  std::uint64_t total) {
  constexpr double kShareThatStaysApart = 1;
  grouping.by_name = true;
  std::vector<Track> kept;
  std::map<std::string, std::vector<Track>> small;
  for (Track& track : tracks) {
    const bool stays = percent_of(track.weight, total) >= kShareThatStaysApart;
    (stays ? kept : small[track_label(track.key, grouping)]).push_back(std::move(track));
  }
  for (const auto& [name, alike] : small) {
    kept.push_back(alike.size() == 1 ? alike.front()
                                     : joined(fmt::format("{} × {}", alike.size(), name), alike));
  }
  return kept;
}

// The highest peak first, so that a short spike is not lost among steady loads.
std::vector<Track> make_tracks(const Profile& profile, const Grouping& grouping, const Axis& axis,
                               double threshold, std::optional<std::size_t> rows) {
  std::vector<Track> tracks;
  absl::flat_hash_map<RowKey, std::size_t> index;
  const bool is_level = profile.columns.front().row.is_level();
  for (Row& row : aggregate(profile, grouping)) {
    if (row.costs.front().is_zero()) continue;
    const Interval slice = profile.slices[std::exchange(row.key.slice, 0)];
    const auto [known, is_new] = index.try_emplace(row.key, tracks.size());
    if (is_new)
      tracks.push_back(
          {track_label(row.key, grouping), std::vector<double>(axis.columns), 0, row.key});
    (is_level ? add_level_change : spread)(tracks[known->second], axis, slice,
                                           row.costs.front().weight);
  }
  if (is_level) sum_up_levels(tracks);
  const std::uint64_t total = profile.total().front().weight;
  if (tracks.size() > kMostTracks && (grouping.process || grouping.thread))
    tracks = join_namesakes(std::move(tracks), grouping, total);
  std::ranges::stable_sort(tracks, std::greater{}, &Track::peak);
  const auto small = std::ranges::stable_partition(
      tracks, [&](const Track& track) { return percent_of(track.weight, total) >= threshold; });
  const std::size_t shown = std::min(tracks.size() - small.size(), rows.value_or(kMostTracks));
  if (shown + (rows ? 0 : 1) < tracks.size()) {
    const auto rest = std::span(tracks).subspan(shown);
    tracks[shown] = joined(counted(rest.size(), "other"), rest);
    tracks.resize(shown + 1);
  }
  return tracks;
}

// For time, the number of CPUs or threads that it kept busy.
std::string load_label(double load, const EventRow& event) {
  if (event.is_level()) return format_amount(load, event.unit);
  return event.measures_time() ? fmt::format("{:.2f}", load / 1e9)
                               : format_amount(load, event.unit) + "/s";
}

std::string blocks_of(const Track& track, double full) {
  constexpr std::array kBlocks{" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  std::string line = "│";
  for (const double load : track.load)
    line += kBlocks.at(
        load < full * 1e-4 || load == 0
            ? 0
            : static_cast<std::size_t>(std::clamp(std::round(8 * load / full), 1.0, 8.0)));
  return line + "│";
}

std::string ticks_of(const Axis& axis) {
  constexpr std::size_t kColumnsForATick = 10;
  std::string line = " ";
  for (std::size_t column = 0; column < axis.columns; column += kColumnsForATick)
    line += fmt::format("{:{}}", format_offset(axis.at(column)), kColumnsForATick);
  return line.substr(0, line.find_last_not_of(' ') + 1);
}

// A track, and the load that fills a column.
using ScaledTracks = std::vector<std::pair<const Track*, double>>;

std::string plain_chart(const ScaledTracks& tracks, const Axis& axis, const EventRow& event,
                        const Layout& layout) {
  std::string text = layout.header ? fmt::format("{:{}}{:>9} {:>9}\n", "", kLabelWidth,
                                                 event.is_level() ? "at end" : "total",
                                                 event.measures_time() ? "peak load" : "peak")
                                   : "";
  for (const auto& [track, full] : tracks) {
    text += fmt::format("{0:{1}.{1}}{2:>9} {3:>9} {4}\n", track->label, kLabelWidth,
                        format_amount(static_cast<double>(track->weight), event.unit),
                        load_label(track->peak(), event), blocks_of(*track, full));
  }
  return text + std::string(kLabelWidth + kFiguresWidth, ' ') + ticks_of(axis) + "\n";
}

std::string terminal_chart(const ScaledTracks& tracks, const Axis& axis, const EventRow& event,
                           const Layout& layout) {
  using Kind = TableColumn::Kind;
  TextTable table(
      {{"", Kind::kName}, {event.is_level() ? "at end" : "total"}, {"peak"}, {"", Kind::kBar}},
      layout.presentation);
  for (const auto& [track, full] : tracks) {
    table.add_row({{track->label},
                   {format_amount(static_cast<double>(track->weight), event.unit)},
                   {load_label(track->peak(), event)},
                   {blocks_of(*track, full), Ink::kWarm}});
  }
  // A tick that would reach past the chart is left out.
  std::string ticks = ticks_of(axis);
  if (ticks.size() > axis.columns + 2 && ticks.rfind(' ') > 0)
    ticks.resize(ticks.find_last_not_of(' ', ticks.rfind(' ')) + 1);
  table.add_row({{" "}, {}, {}, {ticks, Ink::kFaint}});
  return table.text(layout.header);
}

// The columns around the peak that stand out from the usual load.
std::vector<std::string> suggest_spike(const Track& all, const Axis& axis, bool is_a_part) {
  constexpr double kOutstanding = 1.5;
  std::vector<double> sorted = all.load;
  std::ranges::sort(sorted);
  const double usual = sorted[(sorted.size() - 1) / 2];
  if (all.peak() <= kOutstanding * usual) {
    if (is_a_part) return {};
    return {"--since and --until select a part for any report"};
  }
  auto first = static_cast<std::size_t>(std::ranges::max_element(all.load) - all.load.begin());
  std::size_t end = first + 1;
  const auto is_high = [&](std::size_t column) {
    return all.load[column] > (all.peak() + usual) / 2;
  };
  while (first > 0 && is_high(first - 1)) --first;
  while (end < axis.columns && is_high(end)) ++end;
  return {fmt::format(
      "to see what ran at the peak, put -l --since={} --until={} in place of --timeline",
      format_offset(axis.at(first)), format_offset(axis.at(end)))};
}

Rendered chart(const Profile& profile, const Layout& layout, const Grouping& grouping,
               double threshold) {
  const EventRow& event = profile.columns.front().row;
  const Presentation& presentation = layout.presentation;
  constexpr std::size_t kBeside = kLabelWidth + kFiguresWidth;
  const std::size_t columns =
      presentation.is_terminal
          ? presentation.width - std::min(presentation.width * 11 / 20, kBeside + 2)
          : std::max(output_width(), kBeside + 30) - kBeside - 2;
  const Axis axis = axis_for(profile.time, profile.slices, columns);
  const std::vector<Track> tracks =
      make_tracks(profile, grouping, axis, threshold, presentation.rows);
  if (tracks.empty()) throw Error("no samples of {} match; --event picks another", event.name);
  const Track all = joined("all", tracks);
  ScaledTracks scaled;
  if (tracks.size() > 1) scaled.emplace_back(&all, all.peak());
  const double full = std::ranges::max(tracks, {}, &Track::peak).peak();
  for (const Track& track : tracks) scaled.emplace_back(&track, full);

  const std::string scale = fmt::format("A column is {}, and 0s is {}", format_duration(axis.step),
                                        format_local_time(profile.origin));
  return {
      (layout.header ? presentation.line(scale) : "") +
          (presentation.is_terminal ? terminal_chart : plain_chart)(scaled, axis, event, layout),
      profile.total(),
      event.is_level()
          ? std::vector<
                std::string>{"-l --until=TIME in place of --timeline shows what was live then"}
          : suggest_spike(all, axis, profile.is_time_selected)};
}

std::string slice_rows(const Profile& profile, const Layout& layout, const Grouping& grouping) {
  std::vector<Row> rows = aggregate(profile, grouping);
  sort_rows(rows, {}, false);
  std::ranges::stable_sort(rows, {},
                           [&](const Row& row) { return profile.slices[row.key.slice].start; });
  Document document{profile, profile.total()};
  absl::flat_hash_map<std::pair<RowKey, std::size_t>, Cost> levels;
  for (Row& row : rows) {
    RowKey track = row.key;
    track.slice = 0;
    for (std::size_t event = 0; event < row.costs.size(); ++event) {
      if (row.costs[event].is_zero()) continue;
      if (profile.columns[event].row.is_level())
        row.costs[event] = levels[{track, event}] += row.costs[event];
      Fields& fields = document.add_row(event);
      fields.add("since_ns", profile.slices[row.key.slice].start.count());
      fields.add("until_ns", profile.slices[row.key.slice].end.count());
      add_group_fields(fields, row.key, grouping);
      if (grouping.image) fields.add_image(*row.key.image);
      if (grouping.function) fields.add_function(*row.key.function);
      fields.add_cost(row.costs[event]);
    }
  }
  return data_text(document, layout.format);
}

}  // namespace

Rendered timeline_report(const Profile& profile, const Layout& layout, double threshold) {
  const Grouping grouping = tracks_for(profile, layout.grouping);
  if (layout.format == Format::kText) return chart(profile, layout, grouping, threshold);
  if (layout.presentation.rows)
    throw UsageError(
        "--rows limits the tracks of a timeline as text; leave it out for JSON and CSV");
  return {slice_rows(profile, layout, grouping), profile.total()};
}

}  // namespace opsample
