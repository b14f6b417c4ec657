#include <cmath>

#include <nlohmann/json.hpp>

#include "libsample/profile/heap.h"
#include "libsample/render/document.h"

namespace opsample {
namespace {

using Json = nlohmann::ordered_json;

Json event_json(const Column& event, Cost shown) {
  Json losses = Json::array();
  for (const auto& [cause, loss] : event.losses) {
    losses.push_back({{"cause", to_text(cause)},
                      {"samples", loss.samples},
                      {"duration_ns", loss.duration.count()}});
  }
  return {{"name", event.row.name},       {"unit", to_text(event.row.unit)},
          {"samples", shown.samples},     {"weight", shown.weight},
          {"idle", event.idle},           {"filtered", event.stored - event.idle - shown.samples},
          {"lost", event.lost()},         {"losses", losses},
          {"counted", event.row.counted}, {"running_share", event.running_share()},
          {"period", event.row.period},   {"frequency", event.row.frequency}};
}

Json topdown_json(const TopDownColumns& found, const Costs& total) {
  const auto shares = found.shares(total);
  Json object{{"model", found.model->title}, {"note", kTopDownIsUntried}};
  for (std::size_t kind = 0; kind < kTopDownKinds.size(); ++kind)
    object[std::string(kTopDownKinds[kind].key)] = shares ? Json((*shares)[kind]) : Json(nullptr);
  return object;
}

Json row_json(const Fields& row);

struct ValueJson {
  Json operator()(const auto& plain) const { return plain; }
  Json operator()(const std::vector<Fields>& list) const {
    Json array = Json::array();
    for (const Fields& item : list) array.push_back(row_json(item));
    return array;
  }
};

Json row_json(const Fields& row) {
  Json object = Json::object();
  for (const auto& [key, value] : row.all()) {
    object[std::string(key)] = std::visit(ValueJson{}, value);
  }
  if (!row.reason().empty()) object["reason"] = row.reason();
  return object;
}

// Names are bytes; those that are not UTF-8 become U+FFFD.
std::string text_of(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

}  // namespace

std::string to_json(const Fields& fields) { return text_of(row_json(fields)); }

std::string to_json(const Document& document) {
  Json events = Json::array();
  const Costs selected = document.profile.total();
  for (std::size_t i = 0; i < document.shown.size(); ++i) {
    events.push_back(event_json(document.profile.columns[i], document.shown[i]));
    events.back()["selected_samples"] = selected[i].samples;
    events.back()["selected_weight"] = selected[i].weight;
    if (const EventRow& row = document.profile.columns[i].row; row.is_of_heap())
      events.back()["error"] = std::llround(heap_error(row, document.shown[i]));
    for (const auto& [ending, samples] : document.profile.stack_endings(i))
      events.back()["stacks"][std::string(to_text(ending))] = samples;
  }
  for (const auto& [event, fields] : document.about_events) events[event].update(row_json(fields));
  const Profile& profile = document.profile;
  const Json time{{"origin_ns", profile.origin.time_since_epoch().count()},
                  {"since_ns", profile.time.start.count()},
                  {"until_ns", profile.time.end.count()}};
  // A row to a line, so that the text can be read and searched as it is.
  std::string text = "{\"format_version\":" + text_of(kJsonFormatVersion) +
                     ",\n\"time\":" + text_of(time) + ",\n\"events\":" + text_of(events);
  Json more = row_json(document.more);
  if (const auto found = topdown_columns(profile)) more["topdown"] = topdown_json(*found, selected);
  for (const auto& [key, value] : more.items()) text += ",\n" + text_of(key) + ":" + text_of(value);
  text += ",\n\"rows\":[";
  for (const Fields& row : document.rows) {
    text += &row == document.rows.data() ? "\n" : ",\n";
    text += text_of(row_json(row));
  }
  return text + "\n]}\n";
}

}  // namespace opsample
