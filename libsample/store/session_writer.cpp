#include "libsample/store/session_writer.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <span>

#include "libsample/base/error.h"
#include "libsample/store/format.h"
#include "libsample/store/insert.h"
#include "libsample/store/session_reader.h"
#include "libsample/store/tables.h"

namespace opsample {
namespace {

template <class Id>
void read_last_id(const Database& database, std::string_view table, Id& id) {
  id = Id{database.number(fmt::format("SELECT max(id) FROM {} WHERE id > 0", table))};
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
  if (has_been_saved(*database_, directory_.pinned_path(""))) reset();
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
  insert(*database_, batch.runs);
  insert(*database_, batch.events);
  insert(*database_, batch.images);
  insert(*database_, batch.processes);
  insert(*database_, batch.threads);
  insert(*database_, batch.frames);
  insert(*database_, batch.stacks);
  insert(*database_, batch.symbols);
  if (!batch.code_objects.empty()) create_code_tables(*database_);
  insert(*database_, batch.code_objects);
  insert(*database_, batch.code_lines);
  insert(*database_, batch.slices);
  // With OR ROLLBACK, SQLite keeps no journal for undoing a single statement.
  insert(*database_, batch.counts, "INSERT OR ROLLBACK");
  insert(*database_, batch.running);
  insert(*database_, batch.losses);
  if (!batch.heap_changes.empty() || !batch.heap_spans.empty()) create_heap_tables(*database_);
  insert(*database_, batch.heap_changes);
  insert(*database_, batch.heap_spans);
  if (!batch.operations.empty() || !batch.targets.empty()) create_operation_tables(*database_);
  insert(*database_, batch.targets);
  insert(*database_, batch.operations, "INSERT OR ROLLBACK");
  transaction.commit();
}

void SessionWriter::roll_up() {
  Transaction transaction(*database_);
  add_to_totals(*database_, sum_unrolled_counts(*database_));
  database_->execute(
      "UPDATE rollup SET slice_id = max(slice_id, (SELECT coalesce(max(id), 0) FROM slices))");
  transaction.commit();
}

void SessionWriter::reset() {
  Transaction transaction(*database_);
  for (const char* table :
       {"losses", "totals", "running_times", "counts", "slices", "symbols", "stacks", "frames",
        "threads", "processes", "images", "events", "runs"}) {
    database_->execute(fmt::format("DELETE FROM {}", table));
  }
  for (const char* table :
       {"code_lines", "code_objects", "heap_changes", "heap_spans", "operations", "targets"})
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
