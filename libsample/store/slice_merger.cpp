#include "libsample/store/slice_merger.h"

#include <algorithm>

#include "libsample/base/add_up.h"
#include "libsample/base/error.h"
#include "libsample/store/format.h"
#include "libsample/store/heap_ageing.h"
#include "libsample/store/row_batches.h"
#include "libsample/store/totals.h"

namespace opsample {
namespace {

constexpr StackId kAgedStack{-1};
constexpr const char* kExited = "[exited]";

template <class Row>
std::vector<Row> take_rows(const Database& database, SliceId first, SliceId last) {
  return take_rows_where<Row>(database, "slice_id BETWEEN ? AND ?", first, last);
}

template <class Row>
Row row_with(const Database& database, decltype(Row::id) id) {
  const std::vector<Row> rows = rows_where<Row>(database, "id = ?", id);
  if (rows.empty())
    throw Error("{} is damaged: it refers to a row that it lacks; run `opctl --reset`",
                database.shown_path());
  return rows.front();
}

// Rows that ageing makes get negative ids, so they can't collide with those that the daemon
// assigns.
template <class Row>
auto new_id(const Database& database) {
  return decltype(Row::id){
      std::min<std::int64_t>(
          database.number(fmt::format("SELECT min(id) FROM {}", Table<Row>::kName)), 0) -
      1};
}

}  // namespace

std::pair<SliceRow, std::size_t> SliceMerger::merge(std::span<const SliceRow> slices,
                                                    SliceDetail detail, const LivingRows& living) {
  const SliceId last = slices.back().id;
  const SliceRow merged{slices.front().id, slices.front().run,
                        std::ranges::min(slices, {}, &SliceRow::started).started,
                        std::ranges::max(slices, {}, &SliceRow::ended).ended, detail};
  foldings_.clear();
  stand_ins_.clear();
  std::vector<CountRow> counts = take_rows<CountRow>(database_, merged.id, last);
  absl::flat_hash_map<std::tuple<EventId, ProcessId, FrameId>, Cost> changes;
  std::map<EventId, std::uint64_t> dropped;
  for (auto& [slice, key, cost] : counts) {
    slice = merged.id;
    if (detail >= SliceDetail::kWithoutCpus) key.cpu = kUnknownCpu;
    if (detail >= SliceDetail::kWithoutStacks && key.stack != StackId{}) key.stack = kAgedStack;
    if (detail < SliceDetail::kWithoutExitedThreads) continue;
    const auto [from, to] = folding_of(key.thread, detail, living);
    key.thread = to.thread;
    if (from.process == to.process) continue;
    changes[{key.event, from.process, key.frame}] +=
        {-cost.samples, -cost.weight};  // the columns are signed
    if (detail == SliceDetail::kDropped) {
      dropped[key.event] += cost.samples;
    } else {
      changes[{key.event, to.process, key.frame}] += cost;
    }
  }
  if (detail == SliceDetail::kDropped) counts.clear();
  if (detail == SliceDetail::kWithoutStacks)
    insert(database_, std::vector<StackRow>{{.id = kAgedStack, .ending = StackEnding::kAged}});
  add_up_equal(counts, &CountRow::key, &CountRow::cost);
  insert(database_, counts, "INSERT OR ROLLBACK");
  move_totals(changes);
  merge_running_times(merged, last, living);
  const std::size_t operations = merge_operations(merged, last, living, dropped);
  merge_losses(merged, last, dropped);
  age_heap(database_, merged, last, [this](ThreadId id) {
    const auto thread = row_with<ThreadRow>(database_, id);
    return stand_in_for(thread, row_with<ProcessRow>(database_, thread.process)).thread;
  });
  Statement(database_, "DELETE FROM slices WHERE id BETWEEN ? AND ?").bind(merged.id, last).run();
  insert(database_, std::vector{merged});
  return {merged, counts.size() + operations};
}

SliceMerger::Folding SliceMerger::folding_of(ThreadId id, SliceDetail detail,
                                             const LivingRows& living) {
  if (const auto known = foldings_.find(id); known != foldings_.end()) return known->second;
  const auto thread = row_with<ThreadRow>(database_, id);
  Folding folding{{id, thread.process}, {id, thread.process}};
  if (detail == SliceDetail::kDropped) {
    folding.to = {};
  } else if (detail >= SliceDetail::kWithoutExitedThreads && raw(id) > 0 &&
             !living.threads.contains(id)) {
    const auto process = row_with<ProcessRow>(database_, thread.process);
    if (!process.idle) folding.to = stand_in_for(thread, process);
  }
  return foldings_[id] = folding;
}

SliceMerger::Owner SliceMerger::stand_in_for(const ThreadRow& thread, ProcessRow process) {
  const std::string name =
      process.application == ImageId{} ? application_of(process).name : kExited;
  const auto [known, is_new] =
      stand_ins_.try_emplace({process.run, process.application, name, thread.cgroup});
  if (!is_new) return known->second;
  const auto processes = rows_where<ProcessRow>(
      database_, "id < 0 AND run_id = ? AND coalesce(application_id, 0) = ? AND name = ?",
      process.run, process.application, name);
  process = processes.empty() ? ProcessRow{new_id<ProcessRow>(database_), process.run, Pid{-1},
                                           name, process.application}
                              : processes.front();
  const auto threads = rows_where<ThreadRow>(database_, "id < 0 AND process_id = ? AND cgroup = ?",
                                             process.id, thread.cgroup);
  const ThreadRow stand_in = threads.empty() ? ThreadRow{new_id<ThreadRow>(database_), process.id,
                                                         Tid{-1}, kExited, thread.cgroup}
                                             : threads.front();
  insert(database_, std::vector{process});
  insert(database_, std::vector{stand_in});
  return known->second = {stand_in.id, process.id};
}

void SliceMerger::move_totals(
    const absl::flat_hash_map<std::tuple<EventId, ProcessId, FrameId>, Cost>& changes) const {
  std::vector<TotalRow> rows;
  for (const auto& [key, cost] : changes) {
    const auto [event, process, frame] = key;
    rows.push_back({event, process, frame, cost});
  }
  add_to_totals(database_, std::move(rows));
}

void SliceMerger::merge_running_times(const SliceRow& merged, SliceId last,
                                      const LivingRows& living) {
  std::map<ThreadId, Nanoseconds> sums;
  for (const RunningRow& row : take_rows<RunningRow>(database_, merged.id, last))
    sums[folding_of(row.thread, merged.detail, living).to.thread] += row.time;
  std::vector<RunningRow> rows;
  for (const auto& [thread, time] : sums) {
    if (thread != ThreadId{}) rows.push_back({merged.id, thread, time});
  }
  insert(database_, rows);
}

std::size_t SliceMerger::merge_operations(const SliceRow& merged, SliceId last,
                                          const LivingRows& living,
                                          std::map<EventId, std::uint64_t>& dropped) {
  if (!has_table(database_, "operations")) return 0;
  std::vector<OperationRow> rows = take_rows<OperationRow>(database_, merged.id, last);
  if (merged.detail == SliceDetail::kDropped) {
    // For these events the loss is the number of calls, which replaces the number of sampled
    // stacks.
    for (const OperationRow& row : rows) dropped[row.key.event] = 0;
    for (const OperationRow& row : rows) dropped[row.key.event] += row.cost.sums.calls;
    return 0;
  }
  for (auto& [slice, key, cost] : rows) {
    slice = merged.id;
    key.thread = folding_of(key.thread, merged.detail, living).to.thread;
    if (merged.detail < SliceDetail::kWithoutStacks) continue;
    key.target = {};
    if (cost.stack != StackId{}) cost.stack = kAgedStack;
  }
  add_up_equal(rows, &OperationRow::key, &OperationRow::cost);
  insert(database_, rows, "INSERT OR ROLLBACK");
  return rows.size();
}

void SliceMerger::merge_losses(const SliceRow& merged, SliceId last,
                               const std::map<EventId, std::uint64_t>& dropped) const {
  std::vector<LossRow> losses = take_rows<LossRow>(database_, merged.id, last);
  for (const auto& [event, samples] : dropped)
    losses.push_back({merged.id, event, kUnknownCpu, LossCause::kExpired, samples, {}, 1});
  std::map<std::tuple<EventId, Cpu, LossCause>, LossRow> sums;
  for (const LossRow& loss : losses) {
    const Cpu cpu = merged.detail >= SliceDetail::kWithoutCpus ? kUnknownCpu : loss.cpu;
    LossRow& sum = sums[{loss.event, cpu, loss.cause}];
    sum = {merged.id,
           loss.event,
           cpu,
           loss.cause,
           sum.samples + loss.samples,
           sum.duration + loss.duration,
           sum.incidents + loss.incidents};
  }
  losses.clear();
  for (const auto& [key, sum] : sums) losses.push_back(sum);
  insert(database_, losses);
}

}  // namespace opsample
