#include "libsample/store/session_writer.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <span>

#include "libsample/base/error.h"
#include "libsample/store/format.h"
#include "libsample/store/row_batches.h"
#include "libsample/store/session_reader.h"
#include "libsample/store/tables.h"
#include "libsample/store/totals.h"

namespace opsample {
namespace {

template <class Id>
void read_last_id(const Database& database, std::string_view table, Id& id) {
  id = Id{database.number(fmt::format("SELECT max(id) FROM {} WHERE id > 0", table))};
}

void keep_first_start(const Database& database, const RunRow& run) {
  const std::int64_t stored =
      database.number(fmt::format("SELECT started_ns FROM runs WHERE id = {}", raw(run.id)));
  if (stored == 0 || stored == run.started.time_since_epoch().count()) return;
  create_run_tables(database);
  Statement(database, "INSERT OR IGNORE INTO first_starts VALUES (?, ?)")
      .bind(run.id, stored)
      .run();
}

// So that whoever was copying the session elsewhere can tell how much they have missed.
void remember_erased_runs(const Database& database) {
  constexpr int kMostRemembered = 200;
  if (database.number("SELECT count(*) FROM runs") == 0) return;
  create_run_tables(database);
  std::map<EventId, std::uint64_t> samples;
  for (const TotalRow& row : sum_unrolled_counts(database)) samples[row.event] += row.cost.samples;
  const bool has_calls = has_table(database, "operations");
  Statement remember(
      database,
      fmt::format(
          "INSERT INTO erased_events SELECT r.id, r.host, coalesce(f.started_ns, r.started_ns), "
          "r.ended_ns, e.id, e.name, e.unit, e.kind, e.period, e.frequency, e.kernel, e.user, "
          "CASE WHEN e.kind IN ('syscalls', 'disk_requests') THEN {} ELSE ?2 + (SELECT "
          "coalesce(sum(samples), 0) FROM totals WHERE event_id = e.id) END + (SELECT "
          "coalesce(sum(samples), 0) FROM losses WHERE event_id = e.id AND cause = 'expired') FROM "
          "events e JOIN runs r ON r.id = e.run_id LEFT JOIN first_starts f ON f.run_id = r.id "
          "WHERE e.id = ?1",
          has_calls ? "(SELECT coalesce(sum(calls), 0) FROM operations WHERE event_id = e.id)"
                    : "0"));
  Statement events(database, select_all<EventRow>());
  for_each_row<EventRow>(
      events, [&](const EventRow& row) { remember.bind(row.id, samples[row.id]).run(); });
  database.execute(fmt::format(
      "DELETE FROM erased_events WHERE rowid <= (SELECT max(rowid) FROM erased_events) - {}",
      kMostRemembered));
}

}  // namespace

SessionWriter::SessionWriter(const SessionDirectory& directory) : directory_(directory) {
  const ActAs owner(directory_.owner());
  const std::string file = session_file_name(kCurrentSession);
  directory_.create_session_files();
  database_ = std::make_unique<Database>(directory_.pinned_path(file), directory_.shown_path(file),
                                         Database::Access::kWrite);
  began_blank_ = is_blank(*database_);
  if (began_blank_) {
    // Waiting for the disk protects nothing yet, and would be most of a short recording's time.
    database_->execute("PRAGMA synchronous = OFF; PRAGMA auto_vacuum = INCREMENTAL");
  } else {
    check_format(*database_);
  }
  database_->execute("PRAGMA journal_mode = WAL");
  if (began_blank_) create_tables(*database_);
  database_->execute(
      "PRAGMA synchronous = NORMAL; PRAGMA journal_size_limit = 0; PRAGMA temp_store = MEMORY");
  directory_.create_session_files();  // a change of journal mode may have replaced the side files
  if (began_blank_) return;
  migrate(*database_);
  is_saved_ = has_been_saved(*database_, directory_.pinned_path(""));
  if (is_saved_) reset();
}

SessionWriter::~SessionWriter() {
  const ActAs owner(directory_.owner());
  // Closing would wait for the disk, for longer than it took to record so little.
  constexpr std::uint64_t kNotWorthWaitingFor = 1 << 20;
  if (began_blank_ && session_size(directory_.pinned_path(session_file_name(kCurrentSession))) <
                          kNotWorthWaitingFor)
    ::sqlite3_exec(database_->handle(), "PRAGMA synchronous = OFF", nullptr, nullptr, nullptr);
  database_.reset();
}

LastIds SessionWriter::last_ids() const {
  LastIds ids;
  read_last_id(*database_, "runs", ids.run);
  read_last_id(*database_, "events", ids.event);
  read_last_id(*database_, "images", ids.image);
  read_last_id(*database_, "processes", ids.process);
  read_last_id(*database_, "threads", ids.thread);
  read_last_id(*database_, "frames", ids.frame);
  read_last_id(*database_, "stacks", ids.stack);
  read_last_id(*database_, "slices", ids.slice);
  if (has_table(*database_, "targets")) read_last_id(*database_, "targets", ids.target);
  // Ageing may have merged the last slices into an earlier one.
  ids.slice = std::max(ids.slice, SliceId{database_->number("SELECT slice_id FROM rollup")});
  return ids;
}

bool SessionWriter::has_samples() const {
  return !is_saved_ && database_->number("SELECT EXISTS (SELECT 1 FROM counts)") != 0;
}

void SessionWriter::write(const Batch& batch) {
  int has_moved = 0;
  ::sqlite3_file_control(database_->handle(), "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
  if (has_moved != 0) {
    throw Error(
        "{} was deleted or moved while it was being recorded; run `opctl --shutdown`, and start "
        "again",
        database_->shown_path());
  }
  if (is_saved_) reset();
  Transaction transaction(*database_);
  for (const RunRow& run : batch.runs) keep_first_start(*database_, run);
  write_rows(*database_, batch);
  transaction.commit();
}

void write_rows(const Database& database, const Batch& batch) {
  insert(database, batch.runs);
  insert(database, batch.events);
  insert(database, batch.images);
  follow_changed_applications(database, batch.processes);
  insert(database, batch.processes);
  insert(database, batch.threads);
  insert(database, batch.frames);
  insert(database, batch.stacks);
  insert(database, batch.symbols);
  if (!batch.code_objects.empty()) create_code_tables(database);
  insert(database, batch.code_objects);
  insert(database, batch.code_lines);
  insert(database, batch.slices);
  // With OR ROLLBACK, SQLite keeps no journal for undoing a single statement.
  insert(database, batch.counts, "INSERT OR ROLLBACK");
  insert(database, batch.running);
  insert(database, batch.losses);
  if (!batch.heap_changes.empty() || !batch.heap_spans.empty()) create_heap_tables(database);
  insert(database, batch.heap_changes);
  insert(database, batch.heap_spans);
  if (!batch.operations.empty() || !batch.targets.empty()) create_operation_tables(database);
  insert(database, batch.targets);
  insert(database, batch.operations, "INSERT OR ROLLBACK");
}

void SessionWriter::roll_up() {
  Transaction transaction(*database_);
  add_to_totals(*database_, sum_unrolled_counts(*database_));
  begin_application_totals(*database_);
  database_->execute(
      "UPDATE rollup SET slice_id = max(slice_id, (SELECT coalesce(max(id), 0) FROM slices))");
  transaction.commit();
}

void SessionWriter::reset() {
  Transaction transaction(*database_);
  if (!is_saved_) remember_erased_runs(*database_);
  for (const char* table :
       {"losses", "totals", "running_times", "counts", "slices", "symbols", "stacks", "frames",
        "threads", "processes", "images", "events", "runs"}) {
    database_->execute(fmt::format("DELETE FROM {}", table));
  }
  for (const char* table :
       {"code_lines", "code_objects", "heap_changes", "heap_spans", "operations", "targets",
        "first_starts", "run_labels", "application_totals"})
    database_->execute(fmt::format("DROP TABLE IF EXISTS {}", table));
  database_->execute("UPDATE rollup SET slice_id = 0, saved_as = NULL; PRAGMA incremental_vacuum");
  transaction.commit();
  is_saved_ = false;
}

void SessionWriter::move_to(const std::string& name, IfTaken if_taken) {
  const ActAs owner(directory_.owner());
  const std::string file = session_file_name(name);
  if (if_taken == IfTaken::kRefuse) directory_.check_name_is_free(name);
  roll_up();
  // Under another name until it is whole.
  const std::string partial = "saving.tmp";
  directory_.remove(partial);
  try {
    const Fd copy = directory_.create(partial, O_RDWR | O_EXCL);
    const std::string target = directory_.pinned_path(partial);
    database_->execute("UPDATE rollup SET saved_as = NULL WHERE saved_as IS NOT NULL");
    Statement(*database_, "VACUUM INTO ?").bind(target).run();
    grant(copy, directory_.readers());
    // The original is about to be erased.
    if (::fsync(copy.get()) != 0) throw errno_error("cannot write {}", directory_.shown_path(file));
    // With this mark, the renaming is the one step that moves the samples: see has_been_saved().
    Statement(*database_, "UPDATE rollup SET saved_as = ?").bind(name).run();
    directory_.rename(partial, file);
  } catch (const Error&) {
    directory_.remove(partial);
    throw;
  }
  is_saved_ = true;
  try {
    reset();
  } catch (const Error&) {
    // Readers take it for empty already, and the next write tries again.
  }
}

}  // namespace opsample
