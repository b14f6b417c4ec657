#include "libsample/store/format.h"

#include <tuple>

#include <absl/container/flat_hash_map.h>

#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/store/session_paths.h"

namespace opsample {
namespace {

constexpr const char* kSchema =
#include "libsample/store/schema.sql.inc"
    ;
constexpr const char* kViews =
#include "libsample/store/views.sql.inc"
    ;
constexpr const char* kCodeTables =
#include "libsample/store/code_tables.sql.inc"
    ;
constexpr const char* kHeapTables =
#include "libsample/store/heap_tables.sql.inc"
    ;
constexpr const char* kOperationTables =
#include "libsample/store/operation_tables.sql.inc"
    ;
constexpr const char* kRunTables =
#include "libsample/store/run_tables.sql.inc"
    ;
constexpr const char* kApplicationTotals =
#include "libsample/store/application_totals.sql.inc"
    ;
constexpr const char* kFromFormat1 =
#include "libsample/store/migrate_from_1.sql.inc"
    ;

void become_current_format(const Database& database, const char* tables) {
  Transaction transaction(database);
  database.execute(tables);
  database.execute(kViews);
  database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}",
                               kApplicationId, kFormatVersion));
  transaction.commit();
}

// Every commit changes one of these.
auto progress_of(const Database& database) {
  return std::pair(database.number("SELECT ended_ns FROM runs ORDER BY id DESC LIMIT 1"),
                   database.number("SELECT max(id) FROM slices"));
}

}  // namespace

bool is_blank(const Database& database) {
  return database.number("SELECT count(*) FROM sqlite_master") == 0;
}

std::int64_t check_format(const Database& database) {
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
  return version;
}

void create_tables(const Database& database) { become_current_format(database, kSchema); }

void create_code_tables(const Database& database) { database.execute(kCodeTables); }

void create_heap_tables(const Database& database) { database.execute(kHeapTables); }

void create_operation_tables(const Database& database) { database.execute(kOperationTables); }

void create_run_tables(const Database& database) { database.execute(kRunTables); }

void create_application_totals(const Database& database) { database.execute(kApplicationTotals); }

WallTime read_first_start(const Database& database, const RunRow& run) {
  WallTime started = run.started;
  if (!has_table(database, "first_starts")) return started;
  Statement query(database, "SELECT started_ns FROM first_starts WHERE run_id = ?");
  for (query.bind(run.id); query.step();) query.read(started);
  return started;
}

bool has_table(const Database& database, std::string_view name) {
  return Statement(database, "SELECT 1 FROM sqlite_master WHERE name = ?").bind(name).step();
}

void migrate(const Database& database) {
  if (check_format(database) == 1) become_current_format(database, kFromFormat1);
}

bool has_been_saved(const Database& database, const std::string& folder) {
  std::optional<std::string> name;
  for (Statement mark(database, "SELECT saved_as FROM rollup"); mark.step();) mark.read(name);
  if (!name || name->find('/') != std::string::npos || *name == kCurrentSession) return false;
  const std::string path = session_path(folder, *name);
  try {
    return open_regular(path) &&
           progress_of(Database(path, path, Database::Access::kRead)) == progress_of(database);
  } catch (const Error&) {
    return false;
  }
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
