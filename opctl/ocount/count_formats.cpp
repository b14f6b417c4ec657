#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "libsample/base/text.h"
#include "opctl/ocount/counted_topdown.h"

namespace opsample {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kNoValue = "not counted";

std::string with_commas(double value) {
  return fmt::format("{}", fmt::group_digits(std::llrint(value)));
}

std::string spread_text(std::optional<double> spread, double mean) {
  return spread && mean > 0 ? fmt::format(" (± {:.2f}%)", 100 * *spread / mean) : "";
}

std::int64_t epoch_seconds(WallTime time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

template <class T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json(nullptr);
}

Json row_json(const CountedRow& row, const CountTable& table) {
  const Count& count = row.count;
  const bool is_known = count.problem.empty();
  Json object{{"event", count.event->name_with_modifier()}, {"unit", count.event->unit()}};
  if (!table.place_title.empty())
    object[table.place_title == "CPU" ? "cpu" : "tid"] = or_null(count.place);
  object["count"] = is_known ? Json(std::llround(count.value)) : Json(nullptr);
  object["spread"] = or_null(is_known ? row.spread : std::nullopt);
  object["running_share"] = is_known ? Json(count.running_share) : Json(nullptr);
  object["metric"] = or_null(row.metric);
  object["metric_name"] = row.metric ? Json(row.metric_name) : Json(nullptr);
  object["reason"] = is_known ? Json(nullptr) : Json(count.problem);
  return object;
}

Json times_json(const CountTable& table) {
  return {{"time_ns", table.interval_end ? Json(table.interval_end->time_since_epoch().count())
                                         : Json(nullptr)},
          {"elapsed_ns", std::llround(table.seconds * 1e9)}};
}

std::string topdown_text(const CountTable& table) {
  std::string text;
  for (const auto& [place, shares, why_withheld] : topdown_of(table)) {
    text += place ? fmt::format("\n{} {}:\n", table.place_title, *place) : "\n";
    text += join(topdown_lines(*table.topdown, shares, why_withheld), "\n") + "\n";
  }
  return text;
}

Json topdown_json(const CountedTopDown& counted, const CountTable& table) {
  Json object{{"model", table.topdown->title}};
  if (!table.place_title.empty())
    object[table.place_title == "CPU" ? "cpu" : "tid"] = or_null(counted.place);
  for (std::size_t kind = 0; kind < kTopDownKinds.size(); ++kind) {
    object[std::string(kTopDownKinds[kind].key)] =
        counted.shares ? Json((*counted.shares)[kind]) : Json(nullptr);
  }
  object["reason"] = counted.shares ? Json(nullptr) : Json(counted.why_withheld);
  object["note"] = kTopDownIsUntried;
  return object;
}

}  // namespace

std::string counts_text(const CountTable& table) {
  std::string text = "\n";
  if (table.interval_end)
    text +=
        fmt::format("Current time (seconds since epoch): {}\n", epoch_seconds(*table.interval_end));
  text += fmt::format("Events were actively counted for {}{}{}.\n",
                      table.seconds < 1 ? fmt::format("{:.0f} nanoseconds", table.seconds * 1e9)
                                        : fmt::format("{:.3f} seconds", table.seconds),
                      spread_text(table.seconds_spread, table.seconds),
                      table.runs > 1 ? fmt::format(", the mean of {} runs", table.runs) : "");
  const bool is_scaled = std::ranges::any_of(
      table.rows, [](const CountedRow& row) { return row.count.running_share < 0.9999; });
  text += fmt::format("Event counts ({}) for {}:\n", is_scaled ? "scaled" : "actual",
                      printable(table.target));

  std::size_t width = 0;
  for (const CountedRow& row : table.rows)
    width = std::max(width, row.count.event->spelling().size() + 9);
  const auto add_line = [&](const std::string& event, const std::string& place,
                            const std::string& count, const std::string& share,
                            const std::string& note) {
    const std::string line = fmt::format("{:{}}{:{}}{:24} {:16}{}", printable(event), width, place,
                                         table.place_title.empty() ? 0 : 10, count, share, note);
    text += fmt::format("\t{}\n", trim(line));
  };
  add_line("Event", table.place_title, "Count", "% time counted", "");
  for (const auto& [count, spread, metric, metric_name] : table.rows) {
    const bool is_known = count.problem.empty();
    const std::string note = metric
                                 ? fmt::format("# {:.2f}{}{}", *metric,
                                               metric_name.starts_with('%') ? "" : " ", metric_name)
                                 : "";

    add_line(count.event->spelling(), count.place ? std::to_string(*count.place) : "",
             is_known ? with_commas(count.value) + spread_text(spread, count.value) : kNoValue,
             is_known ? fmt::format("{:.2f}", 100 * count.running_share) : "", note);
  }
  return text + topdown_text(table);
}

std::string counts_brief(const CountTable& table, bool has_command) {
  std::string text = "\n";
  if (table.interval_end)
    text += fmt::format("{}{}\n",
                        has_command ? "timestamp," : "t:", epoch_seconds(*table.interval_end));
  for (const CountedRow& row : table.rows) {
    const Count& count = row.count;
    if (!table.place_title.empty()) text += (count.place ? std::to_string(*count.place) : "") + ",";
    text += csv_cell(count.event->spelling());
    text += count.problem.empty()
                ? fmt::format(",{:.0f},{:.2f}\n", count.value, 100 * count.running_share)
                : fmt::format(",{},\n", kNoValue);
  }
  return text;
}

std::string counts_csv(const CountTable& table, bool with_titles) {
  std::string text;
  for (const CountedRow& row : table.rows) {
    Json fields = row_json(row, table);
    fields.update(times_json(table));
    std::vector<std::string> titles;
    std::vector<std::string> cells;
    for (const auto& [key, value] : fields.items()) {
      titles.push_back(key);
      cells.push_back(value.is_string() ? csv_cell(value.get<std::string>())
                      : value.is_null() ? ""
                                        : value.dump());
    }
    if (std::exchange(with_titles, false)) text += join(titles, ",") + "\n";
    text += join(cells, ",") + "\n";
  }
  return text;
}

std::string counts_json(const CountTable& table) {
  Json document{{"format_version", 1}, {"target", table.target}, {"runs", table.runs}};
  document.update(times_json(table));
  document["elapsed_spread_ns"] =
      table.seconds_spread ? Json(*table.seconds_spread * 1e9) : Json(nullptr);
  for (const CountedRow& row : table.rows) document["rows"].push_back(row_json(row, table));
  for (const CountedTopDown& counted : topdown_of(table))
    document["topdown"].push_back(topdown_json(counted, table));
  return document.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace opsample
