#include "libsample/store/unused_rows.h"

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/store/format.h"

namespace opsample {
namespace {

template <class... Values, class Visit>
void for_each(Statement&& query, Visit visit) {
  std::tuple<Values...> values;
  while (query.step()) {
    std::apply([&](auto&... each) { query.read(each...); }, values);
    std::apply(visit, values);
  }
}

template <class Id>
void add_all(const Database& database, std::string_view table, IdSet<Id>& ids,
             const std::set<Id>& but = {}) {
  for_each<Id>({database, fmt::format("SELECT id FROM {}", table)}, [&](Id id) {
    if (!but.contains(id)) ids.insert(id);
  });
}

// Takes out whatever the slices after `since` need, and whatever the rows that stay need in turn.
void spare_used(const Database& database, SliceId since, UnusedRows& unused) {
  for (const char* table : {"counts", "heap_changes", "operations"}) {
    if (!has_table(database, table)) continue;
    for_each<ThreadId, FrameId, StackId>(
        {database, fmt::format("SELECT thread_id, frame_id, stack_id FROM {} WHERE slice_id > {}",
                               table, raw(since))},
        [&](ThreadId thread, FrameId frame, StackId stack) {
          unused.threads.erase(thread);
          unused.frames.erase(frame);
          unused.stacks.erase(stack);
        });
  }
  for_each<ThreadId>(
      {database,
       fmt::format("SELECT thread_id FROM running_times WHERE slice_id > {}", raw(since))},
      [&](ThreadId thread) { unused.threads.erase(thread); });
  // A child's id is above its parent's.
  for_each<StackId, StackId, FrameId>(
      {database, "SELECT id, parent_id, frame_id FROM stacks ORDER BY id DESC"},
      [&](StackId id, StackId parent, FrameId frame) {
        if (unused.stacks.contains(id)) return;
        unused.stacks.erase(parent);
        unused.frames.erase(frame);
      });
  const auto spare_owners = [&]<class Id, class Owner>(const char* query, const IdSet<Id>& going,
                                                       IdSet<Owner>& owners) {
    for_each<Id, Owner>({database, query}, [&](Id id, Owner owner) {
      if (!going.contains(id)) owners.erase(owner);
    });
  };
  spare_owners("SELECT id, process_id FROM threads", unused.threads, unused.processes);
  spare_owners("SELECT id, application_id FROM processes", unused.processes, unused.images);
  spare_owners("SELECT id, image_id FROM frames", unused.frames, unused.images);
}

// In small transactions, so that the log stays short; and from the highest id down, so that no
// stack is ever without its parent.
template <class Id>
void remove_all(const Database& database, std::string_view table, std::string_view column,
                const IdSet<Id>& unused) {
  constexpr std::int64_t kIdsAtOnce = 10'000;
  const auto runs = unused.runs_downwards();
  Statement removal(database,
                    fmt::format("DELETE FROM {} WHERE {} BETWEEN ? AND ?", table, column));
  for (auto run = runs.begin(); run != runs.end();) {
    Transaction transaction(database);
    for (std::int64_t ids = 0; ids < kIdsAtOnce && run != runs.end(); ++run) {
      removal.bind(run->first, run->last).run();
      ids += raw(run->last) - raw(run->first) + 1;
    }
    transaction.commit();
  }
}

}  // namespace

UnusedRows find_unused_rows(const Database& database, const LivingRows& living) {
  UnusedRows unused;
  unused.found_at = SliceId{database.number("SELECT max(id) FROM slices")};
  add_all(database, "stacks", unused.stacks);
  add_all(database, "frames", unused.frames);
  add_all(database, "threads", unused.threads, living.threads);
  add_all(database, "processes", unused.processes, living.processes);
  add_all(database, "images", unused.images, living.images);
  spare_used(database, SliceId{}, unused);
  return unused;
}

void remove_unused_rows(const Database& database, UnusedRows unused) {
  spare_used(database, unused.found_at, unused);
  remove_all(database, "stacks", "id", unused.stacks);
  remove_all(database, "frames", "id", unused.frames);
  remove_all(database, "threads", "id", unused.threads);
  if (has_table(database, "heap_spans"))
    remove_all(database, "heap_spans", "process_id", unused.processes);
  // The daemon remembers the targets of its own run, whose number has a bound.
  if (has_table(database, "targets")) {
    database.execute(
        "DELETE FROM targets WHERE run_id < (SELECT max(id) FROM runs) AND id NOT IN "
        "(SELECT target_id FROM operations)");
  }
  remove_all(database, "processes", "id", unused.processes);
  remove_all(database, "symbols", "image_id", unused.images);
  if (has_table(database, "code_objects")) {
    remove_all(database, "code_lines", "image_id", unused.images);
    remove_all(database, "code_objects", "image_id", unused.images);
  }
  remove_all(database, "images", "id", unused.images);
}

}  // namespace opsample
