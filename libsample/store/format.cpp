#include "libsample/store/format.h"

#include <tuple>

#include <absl/container/flat_hash_map.h>

#include "libsample/base/error.h"

namespace opsample {
namespace {

constexpr const char* kSchema =
#include "libsample/store/schema.sql.inc"
    ;

}  // namespace

bool is_blank(const Database& database) {
  return database.number("SELECT count(*) FROM sqlite_master") == 0;
}

void check_format(const Database& database) {
  const std::int64_t version = database.number("PRAGMA user_version");
  if (database.number("PRAGMA application_id") != kApplicationId || version < 1) {
    throw Error("{} is not an opsample session; `opctl --sessions` lists those that are",
                database.shown_path());
  }
  if (version > kFormatVersion) {
    throw Error(
        "{} was written by a newer opsample (format {}; this one reads up to {}); upgrade opsample "
        "to use it",
        database.shown_path(), version, kFormatVersion);
  }
}

void create_tables(const Database& database) {
  Transaction transaction(database);
  database.execute(kSchema);
  database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                               kApplicationId, kFormatVersion));
  transaction.commit();
}

std::vector<TotalRow> sum_unrolled_counts(const Database& database) {
  // A scan into a hash table is several times as fast as GROUP BY.
  absl::flat_hash_map<std::tuple<EventId, ProcessId, FrameId>, Cost> sums;
  Statement counts(database,
                   "SELECT event_id, thread_id, frame_id, samples, weight FROM counts "
                   "WHERE slice_id > (SELECT slice_id FROM rollup)");
  Statement owner(database, "SELECT process_id FROM threads WHERE id = ?");
  ThreadId last_thread{};
  TotalRow row;
  for (ThreadId thread{}; counts.step(); last_thread = thread) {
    counts.read(row.event, thread, row.frame, row.cost.samples, row.cost.weight);
    if (thread != last_thread) {
      row.process = {};
      for (owner.bind(thread); owner.step();) owner.read(row.process);
    }
    sums[{row.event, row.process, row.frame}] += row.cost;
  }
  std::vector<TotalRow> rows;
  rows.reserve(sums.size());
  for (const auto& [key, cost] : sums) {
    rows.push_back({std::get<0>(key), std::get<1>(key), std::get<2>(key), cost});
  }
  return rows;
}

}  // namespace opsample
