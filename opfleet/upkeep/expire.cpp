#include "opfleet/upkeep/expire.h"

#include "libsample/annotate/source_files.h"
#include "libsample/base/text.h"
#include "opfleet/server/row_binary.h"
#include "opfleet/server/runs.h"

namespace opsample {
namespace {

void drop_partitions(Connection& shard, std::string_view table, std::int64_t first_kept) {
  for_each_answer<std::int64_t>(
      shard.select(fmt::format("SELECT DISTINCT toInt64(partition) FROM system.parts WHERE active "
                               "AND database = 'opsample' AND table = '{}'",
                               table)),
      [&](std::int64_t partition) {
        if (partition < first_kept)
          shard.execute(fmt::format("ALTER TABLE opsample.{} DROP PARTITION {}", table, partition));
      });
}

// Deletes the rows whose `column` is among the query's answers, and not in `kept`.
void delete_rows(Connection& shard, std::string_view table, std::string_view column,
                 std::string_view condition, const std::set<FleetId>& kept) {
  constexpr std::size_t kMostInAStatement = 10'000;
  std::vector<std::string> ids;
  for_each_answer<FleetId>(
      shard.select(fmt::format("SELECT {0} FROM opsample.{1} GROUP BY {0} HAVING {2}", column,
                               table, condition)),
      [&](FleetId id) {
        if (!kept.contains(id)) ids.push_back(std::to_string(raw(id)));
      });
  for (std::span rest(ids); !rest.empty();) {
    const std::size_t count = std::min(rest.size(), kMostInAStatement);
    shard.execute(fmt::format("ALTER TABLE opsample.{} DELETE WHERE {} IN ({})", table, column,
                              join(rest.first(count), ", ")));
    rest = rest.subspan(count);
  }
}

std::set<FleetId> builds_in_use(Fleet& fleet, WallTime horizon) {
  std::set<FleetId> builds;
  for (const std::string& answer : fleet.select_from_all(
           "SELECT DISTINCT arrayJoin([build_id, content_hash]) FROM opsample.images")) {
    for_each_answer<std::string>(
        answer, [&](const std::string& build) { builds.insert(id_of_text(build)); });
  }
  for (const FleetRun& run : read_fleet_runs(fleet, horizon))
    builds.insert(id_of_text(kept_scripts_prefix(run.first_start)));
  return builds;
}

}  // namespace

void expire(Fleet& fleet, WallTime time) {
  // First the horizon, so that no report reads what is half gone.
  for (Connection& shard : fleet.shards()) shard.insert("horizons", row_of(stamp_of(time)));
  for (Connection& shard : fleet.shards()) {
    for (const char* table : {"counts", "details", "sums"})
      drop_partitions(shard, table, time.time_since_epoch() / std::chrono::days(1));
    for (const char* table :
         {"rolled", "events", "services", "tasks", "images", "symbols", "frames", "stacks"})
      drop_partitions(shard, table, week_of(time));
    // A pusher finds where to resume from its run's batches, so they are deleted only when all have
    // expired.
    delete_rows(shard, "batches", "run", fmt::format("max(ended) < {}", stamp_of(time)), {});
  }
  const std::set<FleetId> builds = builds_in_use(fleet, time);
  for (Connection& shard : fleet.shards())
    delete_rows(shard, "files", "build", fmt::format("max(pushed) < {}", stamp_of(time)), builds);
}

}  // namespace opsample
