#include <nlohmann/json.hpp>

#include "opctl/control/status.h"

namespace opsample {

std::string status_json(const FolderStatus& status) {
  using Json = nlohmann::ordered_json;
  const auto only_if = [](bool is_known, const auto& value) {
    return is_known ? Json(value) : Json();
  };
  const Status& state = status.state;
  Json events = Json::array();
  for (const EventStatus& event : state.events) {
    events.push_back({{"name", event.name},
                      {"period", event.period},
                      {"frequency", event.frequency},
                      {"kernel", event.kernel},
                      {"user", event.user}});
  }
  const Json heap{{"address", state.heap.address},
                  {"processes", state.heap.processes},
                  {"samples", state.heap.samples}};
  const Json daemon{{"pid", raw(state.pid)},
                    {"cpus", state.cpus},
                    {"uptime_ns", state.uptime.count()},
                    {"cpu_time_ns", state.cpu_time.count()},
                    {"resident_bytes", state.resident_bytes},
                    {"unanswered_files", state.unanswered_files},
                    {"stacks",
                     {{"kernel", state.unwound.kernel},
                      {"daemon", state.unwound.daemon},
                      {"shed", state.unwound.shed},
                      {"compared", state.unwound.compared},
                      {"differing", state.unwound.differing}}},
                    {"why_no_bpf", only_if(!state.why_no_bpf.empty(), state.why_no_bpf)},
                    {"heap", only_if(!state.heap.address.empty(), heap)}};
  const Settings& settings = status.settings;
  const Json all{{"format_version", 1},
                 {"state", !status.has_daemon ? "stopped"
                           : state.sampling   ? "running"
                                              : "paused"},
                 {"session_dir", status.directory},
                 {"daemon", only_if(status.has_daemon, daemon)},
                 {"events", events},
                 {"samples", state.samples},
                 {"idle", state.idle},
                 {"lost", state.lost},
                 {"store_error", only_if(!state.store_error.empty(), state.store_error)},
                 {"folder_bytes", status.size.whole},
                 {"max_size_bytes", only_if(settings.max_size != 0, settings.max_size)},
                 {"session_bytes", status.size.session},
                 {"images_bytes", status.size.images},
                 {"saved_sessions_bytes", status.size.saved_sessions},
                 {"keep_ns", only_if(settings.keep.count() != 0, settings.keep.count())}};
  return all.dump(-1, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace opsample
