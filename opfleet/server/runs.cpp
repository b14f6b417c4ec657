#include "opfleet/server/runs.h"

#include <algorithm>

#include "libsample/base/text.h"
#include "opfleet/server/row_binary.h"

namespace opsample {

std::vector<FleetRun> read_fleet_runs(Fleet& fleet, WallTime horizon) {
  std::vector<FleetRun> runs;
  const std::string query = fmt::format(
      "SELECT run, sender, any(labels_id), any(host), any(labels), min(run_started), "
      "min(started), max(ended), max(pushed), argMax(events, number), sum(arraySum(accounted)), "
      "sum(lost), max(kernel), max(machine), max(cpu_model), max(cpu_mhz), max(cpus), max(target), "
      "max(settings) FROM opsample.batches WHERE ended > {} GROUP BY run, sender",
      stamp_of(horizon));
  for (const std::string& answer : fleet.select_from_all(query)) {
    for (ByteReader bytes(answer); !bytes.empty();) {
      FleetRun& run = runs.emplace_back();
      RunRow& row = run.row;
      std::string labels;
      take_row(bytes, run.id, run.sender, run.labels_id, row.host, labels, run.first_start,
               row.started, row.ended, run.pushed, run.events, run.accounted, run.lost, row.kernel,
               row.machine, row.cpu_model, row.cpu_mhz, row.cpus, row.target, row.settings);
      row.started = std::max(row.started, horizon);
      run.origin.host = row.host;
      for (const std::string_view label : split(labels, '\n')) {
        if (!label.empty()) run.origin.labels.emplace_back(label);
      }
      run.origin.all_labels = join(run.origin.labels, " ");
    }
  }
  std::ranges::sort(runs, {},
                    [](const FleetRun& run) { return std::pair(run.row.started, run.sender); });
  return runs;
}

}  // namespace opsample
