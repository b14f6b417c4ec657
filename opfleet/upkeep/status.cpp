#include "opfleet/upkeep/status.h"

#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/render/document.h"
#include "opfleet/server/row_binary.h"
#include "opfleet/server/runs.h"

namespace opsample {
namespace {

struct HostStatus {
  std::vector<std::string> labels;  // the latest
  WallTime pushed{};
  WallTime newest{};
  std::int64_t samples = 0;
  std::int64_t lost = 0;
};

std::map<std::string, HostStatus> read_hosts(Fleet& fleet) {
  const WallTime horizon = fleet.horizon();
  std::map<std::string, HostStatus> hosts;
  std::map<FleetId, HostStatus*> senders;
  for (const FleetRun& run : read_fleet_runs(fleet, horizon)) {
    HostStatus& host = *(senders[run.sender] = &hosts[run.origin.host]);
    if (run.pushed > host.pushed)
      std::tie(host.pushed, host.labels) = std::tie(run.pushed, run.origin.labels);
    host.newest = std::max(host.newest, run.row.ended);
    host.samples += run.accounted;
    host.lost += run.lost;
  }
  // What expired unsent is accounted for, and is among the lost.
  for (const std::string& answer : fleet.select_from_all(fmt::format(
           "SELECT sender, sum(samples) FROM opsample.details WHERE kind = 'loss' AND name = "
           "'expired' AND attempt IN (SELECT attempt FROM opsample.batches WHERE ended > {}) GROUP "
           "BY sender",
           stamp_of(horizon)))) {
    for_each_answer<FleetId, std::int64_t>(answer, [&](FleetId sender, std::int64_t expired) {
      if (senders.contains(sender)) senders[sender]->samples -= expired;
    });
  }
  return hosts;
}

std::string hosts_as_json(const std::map<std::string, HostStatus>& hosts) {
  std::vector<Fields> rows;
  for (const auto& [name, host] : hosts) {
    std::vector<Fields> labels;
    for (const std::string_view label : host.labels) {
      labels.emplace_back().add("key", std::string(label.substr(0, label.find('='))));
      labels.back().add("value", std::string(label.substr(label.find('=') + 1)));
    }
    Fields& row = rows.emplace_back();
    row.add("host", name);
    row.add("labels", std::move(labels));
    row.add("pushed_ns", stamp_of(host.pushed));
    row.add("newest_ns", stamp_of(host.newest));
    row.add("samples", host.samples);
    row.add("lost", host.lost);
  }
  Fields document;
  document.add("hosts", std::move(rows));
  return std::string(trim(to_json(document))) + "\n";
}

}  // namespace

std::string fleet_status(Fleet& fleet, bool as_json) {
  const auto hosts = read_hosts(fleet);
  if (as_json) return hosts_as_json(hosts);
  if (hosts.empty()) return "No host has pushed yet; `opfleet push` sends a host's samples.\n";
  std::size_t width = 4;
  for (const auto& [name, host] : hosts) width = std::max(width, printable(name).size());
  constexpr std::string_view kRow = "{:{}}  {:19}  {:19}  {:>12}  {:>8}  {}";
  std::string text =
      fmt::format(kRow, "host", width, "last push", "newest sample", "samples", "lost", "labels");
  for (const auto& [name, host] : hosts) {
    text += "\n" + fmt::format(kRow, printable(name), width, format_local_time(host.pushed),
                               format_local_time(host.newest), host.samples, host.lost,
                               printable(join(host.labels, " ")));
  }
  return text + "\n";
}

}  // namespace opsample
