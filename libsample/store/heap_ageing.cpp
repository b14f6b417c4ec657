#include "libsample/store/heap_ageing.h"

#include "libsample/store/format.h"
#include "libsample/store/row_batches.h"

namespace opsample {
namespace {

// The processes that were over by a time. A run's end is also that of those that outlived it.
constexpr std::string_view kEndedProcesses =
    "SELECT process_id FROM heap_spans h JOIN processes p ON p.id = h.process_id "
    "JOIN runs r ON r.id = p.run_id WHERE "
    "coalesce(h.ended_ns, CASE WHEN r.id < (SELECT max(id) FROM runs) THEN r.ended_ns END) <= ?";

void add_changes(const Database& database, const std::vector<HeapChangeRow>& rows) {
  insert(database, rows, "INSERT",
         "ON CONFLICT (slice_id, allocated_slice_id, event_id, thread_id, frame_id, stack_id) "
         "DO UPDATE SET samples = samples + excluded.samples, weight = weight + excluded.weight, "
         "blocks = blocks + excluded.blocks");
}

// All of a process's rows are folded at once, so that a free still cancels its allocation.
void fold_ended_processes(const Database& database, const SliceRow& merged,
                          const std::function<ThreadId(ThreadId)>& stand_in_for) {
  if (!Statement(database, std::string(kEndedProcesses)).bind(merged.ended).step()) return;
  std::vector<HeapChangeRow> rows = take_rows_where<HeapChangeRow>(
      database,
      fmt::format("thread_id IN (SELECT id FROM threads WHERE process_id IN ({}))",
                  kEndedProcesses),
      merged.ended);
  Statement(database,
            fmt::format("DELETE FROM heap_spans WHERE process_id IN ({})", kEndedProcesses))
      .bind(merged.ended)
      .run();
  if (merged.detail == SliceDetail::kDropped) return;
  for (HeapChangeRow& row : rows) row.thread = stand_in_for(row.thread);
  add_changes(database, rows);
}

}  // namespace

void age_heap(const Database& database, const SliceRow& merged, SliceId last,
              const std::function<ThreadId(ThreadId)>& stand_in_for) {
  if (!has_table(database, "heap_changes")) return;
  std::vector<HeapChangeRow> rows =
      take_rows_where<HeapChangeRow>(database, "slice_id BETWEEN ? AND ?", merged.id, last);
  for (HeapChangeRow& row : rows) {
    row.slice = merged.id;
    row.allocated = std::min(row.allocated, merged.id);
  }
  if (merged.detail == SliceDetail::kDropped)
    std::erase_if(rows, [](const HeapChangeRow& row) { return raw(row.thread) < 0; });
  add_changes(database, rows);
  if (merged.detail >= SliceDetail::kWithoutExitedThreads)
    fold_ended_processes(database, merged, stand_in_for);
  Statement(database,
            "DELETE FROM heap_changes WHERE slice_id = ? AND samples = 0 AND weight = 0 AND "
            "blocks = 0")
      .bind(merged.id)
      .run();
}

}  // namespace opsample
