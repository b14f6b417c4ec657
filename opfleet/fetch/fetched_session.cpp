#include "opfleet/fetch/fetched_session.h"

#include <unistd.h>

#include <filesystem>

#include "libsample/annotate/source_files.h"
#include "libsample/base/add_up.h"
#include "libsample/base/text.h"
#include "libsample/store/format.h"
#include "libsample/store/session_writer.h"
#include "opfleet/server/code_packing.h"
#include "opfleet/server/files.h"

namespace opsample {
namespace {

// The time before the span has a slice too, for the heap's levels. The others follow it.
constexpr SliceId kEarlierSlice{1};

std::string common_target(const FetchPlan& plan) {
  const std::string& first = plan.runs.front().row.target;
  const bool has_others =
      std::ranges::any_of(plan.runs, [&](const FleetRun& run) { return run.row.target != first; });
  return first + (has_others ? " and others" : "") +
         (plan.hosts.size() > 1 ? " on " + counted(plan.hosts.size(), "host") : "");
}

// Shards, and the rows that take back others, give one key more than once.
void add_up_heap_changes(std::vector<HeapChangeRow>& rows) {
  std::map<std::tuple<SliceId, SliceId, EventId, ThreadId, FrameId, StackId>, HeapChangeRow> sums;
  for (const HeapChangeRow& row : rows) {
    const auto [known, is_new] = sums.try_emplace(
        {row.slice, row.allocated, row.event, row.thread, row.frame, row.stack}, row);
    if (is_new) continue;
    known->second.cost += row.cost;
    known->second.blocks += row.blocks;
  }
  rows.clear();
  for (const auto& [key, row] : sums) rows.push_back(row);
}

}  // namespace

FetchedSession::FetchedSession(Fleet& fleet, const FetchPlan& plan) : fleet_(fleet), plan_(plan) {
  add_runs();
  const WallTime start = plan.slices.empty() ? plan.recording.start : plan.span.start;
  batch_.slices.push_back(
      {next_id(last_.slice), RunId{1}, plan.recording.start, start, SliceDetail::kDropped});
  for (const SliceRow& slice : plan.slices)
    batch_.slices.push_back({next_id(last_.slice), RunId{1}, slice.started, slice.ended});
}

void FetchedSession::add_runs() {
  const std::string target = common_target(plan_);
  for (const auto& [key, group] : plan_.groups) {
    RunRow& run = batch_.runs.emplace_back(group.runs.front()->row);
    runs_[key] = run.id = next_id(last_.run);
    std::tie(run.started, run.ended) = std::tie(plan_.recording.start, plan_.recording.end);
    run.target = target;
    std::set<std::string> hosts;
    std::set<FleetId> events;
    for (const FleetRun* part : group.runs) {
      hosts.insert(part->origin.host);
      events.insert(part->events.begin(), part->events.end());
      run.sampled += std::max(Nanoseconds{}, std::min(part->row.ended, plan_.span.end) -
                                                 std::max(part->row.started, plan_.span.start));
    }
    run.sampled /= static_cast<std::int64_t>(group.divisor);
    if (hosts.size() > 1) run.host += fmt::format(" and {} more", hosts.size() - 1);
    for (auto [id, row] : plan_.events) {
      if (!events.contains(id)) continue;
      row.run = run.id;
      events_[{run.id, id}] = row.id = next_id(last_.event);
      batch_.events.push_back(row);
    }
  }
  // Reports doubt a script's kept text only if the session has several runs.
  if (batch_.runs.size() == 1 && plan_.runs.size() > 1) {
    RunRow empty = batch_.runs.front();
    empty.id = next_id(last_.run);
    empty.sampled = {};
    batch_.runs.push_back(empty);
  }
}

// A row is on the shard of each count that needs it.
void FetchedSession::look_up_rows(const char* table, std::string_view columns,
                                  std::set<FleetId> ids,
                                  const std::function<void(FleetId, ByteReader&)>& take) {
  constexpr std::size_t kMostAtOnce = 100'000;
  for (Connection& shard : fleet_.shards()) {
    for (std::set<FleetId> unasked = std::exchange(ids, {}); !unasked.empty();) {
      std::set<FleetId> asked;
      while (!unasked.empty() && asked.size() < kMostAtOnce)
        asked.insert(asked.end(), unasked.extract(unasked.begin()));
      const std::string answer =
          shard.select(fmt::format("SELECT id, {} FROM opsample.{} WHERE id IN ids LIMIT 1 BY id",
                                   columns, table),
                       {{"ids", asked}});
      for (ByteReader bytes(answer); !bytes.empty();) {
        const auto id = bytes.read<FleetId>();
        take(id, bytes);
        asked.erase(id);
      }
      ids.merge(asked);
    }
  }
  if (!ids.empty()) {
    throw Error("{} rows of the fleet's {} are gone; if `opfleet expire` was running, try again",
                ids.size(), table);
  }
}

void FetchedSession::look_up(const std::vector<FetchedRow>& rows) {
  std::set<FleetId> tasks;
  std::set<FleetId> stacks;
  for (const FetchedRow& row : rows) {
    if (plan_.by_task && !tasks_.contains(row.who)) tasks.insert(row.who);
    if (row.stack != FleetId{} && !stacks_.contains(row.stack)) stacks.insert(row.stack);
  }
  look_up_rows("tasks", "process, service, pid, command, tid, name, cgroup, position",
               std::move(tasks), [&](FleetId id, ByteReader& bytes) {
                 FetchedTask& task = tasks_[id];
                 take_row(bytes, task.process, task.service, task.pid, task.command, task.tid,
                          task.name, task.cgroup, task.position);
               });
  std::vector<FleetId> images;
  std::vector<FileOffset> offsets;
  look_up_rows(
      "stacks", "ending, images, offsets", std::move(stacks), [&](FleetId id, ByteReader& bytes) {
        StackEnding ending{};
        take_row(bytes, AsWord{ending}, images, offsets);
        const auto [root, is_new_root] = roots_.try_emplace(ending);
        if (is_new_root)
          batch_.stacks.push_back({root->second = next_id(last_.stack), {}, {}, ending});
        StackId node = root->second;
        for (std::size_t depth = 0; depth < std::min(images.size(), offsets.size()); ++depth) {
          const FrameId frame = frame_of(images[depth], offsets[depth]);
          const auto [callee, is_new] = callees_.try_emplace({node, frame});
          if (is_new) batch_.stacks.push_back({callee->second = next_id(last_.stack), node, frame});
          node = callee->second;
        }
        stacks_[id] = node;
      });
}

// What is left over from one row goes to the next, so that the total is right.
Cost FetchedSession::mean_cost(const FetchedRow& row) {
  const auto hosts = static_cast<std::int64_t>(plan_.groups.at(row.group).divisor);
  if (hosts == 1) return row.cost;
  std::int64_t& rest = remainders_[{row.group, row.event}];
  const std::int64_t weight = static_cast<std::int64_t>(row.cost.weight) + rest;
  rest = weight % hosts;
  return {row.cost.samples, static_cast<std::uint64_t>(weight / hosts)};
}

SliceId FetchedSession::slice_of(WallTime time) const {
  if (time < plan_.span.start) return kEarlierSlice;
  const auto later = std::ranges::upper_bound(plan_.slices, time, {}, &SliceRow::started);
  return SliceId{raw(kEarlierSlice) + std::max<std::int64_t>(later - plan_.slices.begin(), 1)};
}

ThreadId FetchedSession::thread_of(const FetchedRow& row) {
  const RunId run = run_of(row);
  ThreadId& thread = threads_[{run, row.who}];
  if (thread != ThreadId{}) return thread;
  const FetchedTask task = plan_.by_task ? tasks_.at(row.who) : FetchedTask{.service = row.who};
  const FleetService& service = plan_.services.at(task.service);
  ProcessId& process = processes_[{task.process, task.service, run}];
  if (process == ProcessId{}) {
    batch_.processes.push_back({process = next_id(last_.process),
                                run,
                                static_cast<Pid>(task.pid),
                                service.name,
                                service.image != FleetId{} ? image_of(service.image) : ImageId{},
                                service.is_idle,
                                {},
                                task.command.empty() ? std::nullopt : std::optional(task.command)});
  }
  // Of a thread's names, the latest must have the highest id.
  thread = ThreadId{(std::clamp<std::int64_t>(task.position, 0, INT32_MAX) << 31) +
                    raw(next_id(last_.thread))};
  batch_.threads.push_back({thread, process, static_cast<Tid>(task.tid),
                            plan_.by_task ? task.name : service.name, task.cgroup});
  return thread;
}

ImageId FetchedSession::image_of(FleetId image) {
  ImageId& id = images_[image];
  return id != ImageId{} ? id : id = next_id(last_.image);
}

FrameId FetchedSession::frame_of(FleetId image, FileOffset offset) {
  FrameId& id = frames_[{image, offset}];
  if (id == FrameId{})
    batch_.frames.push_back({id = next_id(last_.frame), image_of(image), offset});
  return id;
}

void FetchedSession::add_count(const FetchedRow& row, ThreadState state) {
  samples_[row.event] += row.cost.samples;
  batch_.counts.push_back({slice_of(row.time),
                           {event_of(row), thread_of(row), state, kUnknownCpu,
                            frame_of(row.image, row.offset), stack_of(row.stack)},
                           mean_cost(row)});
}

void FetchedSession::add_running_time(const FetchedRow& row) {
  batch_.running.push_back(
      {slice_of(row.time), thread_of(row), Nanoseconds(mean_cost(row).weight)});
}

void FetchedSession::add_loss(const FetchedRow& row, LossCause cause, std::uint64_t incidents) {
  batch_.losses.push_back({slice_of(row.time), event_of(row), kUnknownCpu, cause, row.cost.samples,
                           Nanoseconds(row.cost.weight), incidents});
}

void FetchedSession::add_heap_change(const FetchedRow& row, WallTime allocated,
                                     std::uint64_t blocks) {
  batch_.heap_changes.push_back({slice_of(row.time), slice_of(allocated), event_of(row),
                                 thread_of(row), frame_of(row.image, row.offset),
                                 stack_of(row.stack), mean_cost(row), blocks});
}

void FetchedSession::add_operation(const FetchedRow& row, OperationKey key, const TargetRow& target,
                                   OperationSums sums) {
  if (!target.name.empty()) {
    TargetId& id = targets_[{run_of(row), target.kind, target.name}];
    if (id == TargetId{})
      batch_.targets.push_back({id = next_id(last_.target), run_of(row), target.kind, target.name});
    key.target = id;
  }
  if (plan_.names_disks_by_host && !key.device.empty())
    key.device.insert(0, plan_.groups.at(row.group).runs.front()->origin.host + ":");
  key.event = event_of(row);
  key.thread = thread_of(row);
  sums.calls = row.cost.samples;
  sums.total = Nanoseconds(mean_cost(row).weight);
  batch_.operations.push_back({slice_of(row.time),
                               std::move(key),
                               {sums, frame_of(row.image, row.offset), stack_of(row.stack)}});
}

void FetchedSession::add_heap_span(FleetId process, WallTime began, WallTime ended) {
  for (auto known = processes_.lower_bound({process, {}, {}});
       known != processes_.end() && std::get<0>(known->first) == process; ++known) {
    batch_.heap_spans.push_back(
        {known->second, began, ended != WallTime{} ? std::optional(ended) : std::nullopt});
  }
}

// Reports leave out an excluded image's samples, and count them as filtered.
void FetchedSession::add_unplaced(FleetId event, Cost cost, bool is_idle) {
  const auto run = std::ranges::find_if(batch_.runs, [&](const RunRow& row) {
    return events_.contains({row.id, event});
  });
  if (run == batch_.runs.end()) return;
  samples_[event] += cost.samples;
  batch_.images.push_back({next_id(last_.image), ImageKind::kExcluded, "[not fetched]"});
  batch_.frames.push_back({next_id(last_.frame), last_.image});
  batch_.processes.push_back({next_id(last_.process), run->id, {}, "", last_.image, is_idle});
  batch_.threads.push_back({next_id(last_.thread), last_.process});
  batch_.counts.push_back(
      {is_idle ? slice_of(plan_.span.start) : kEarlierSlice,
       {events_.at({run->id, event}), last_.thread, {}, kUnknownCpu, last_.frame},
       cost});
}

// Returns their builds.
std::set<std::string> FetchedSession::add_images() {
  std::set<FleetId> ids;
  for (const auto& [id, row] : images_) ids.insert(id);
  if (ids.erase(FleetId{}) > 0)
    batch_.images.push_back({images_.at(FleetId{}), ImageKind::kUnknown, "[places not fetched]"});
  std::set<std::string> builds{kept_scripts_prefix(plan_.recording.start)};
  look_up_rows("images", "kind, path, build_id, content_hash, anchor, problem, code", ids,
               [&](FleetId id, ByteReader& bytes) {
                 ImageRow& row = batch_.images.emplace_back(ImageRow{images_.at(id)});
                 std::string code;
                 take_row(bytes, AsWord{row.kind}, row.path, row.identity.build_id,
                          row.identity.content_hash, row.anchor, row.problem, code);
                 if (!code.empty()) unpack_code(code, row.id, batch_);
                 builds.insert({row.identity.build_id, row.identity.content_hash});
               });
  std::set<std::tuple<FleetId, FileOffset, std::uint64_t, std::string>> symbols;
  for (const std::string& answer : fleet_.select_from_all(
           "SELECT DISTINCT image, offset, size, name FROM opsample.symbols WHERE image IN ids",
           {{"ids", ids}})) {
    for_each_answer<FleetId, FileOffset, std::uint64_t, std::string>(
        answer, [&](const auto&... fields) { symbols.emplace(fields...); });
  }
  for (const auto& [image, offset, size, name] : symbols)
    batch_.symbols.push_back({images_.at(image), offset, size, name});
  builds.erase("");
  return builds;
}

void FetchedSession::add_labels(const Database& database) const {
  if (!plan_.kept.labels && !plan_.kept.hosts) return;
  create_run_tables(database);
  Statement insert(database, "INSERT OR REPLACE INTO run_labels VALUES (?, ?, ?)");
  for (const auto& [key, group] : plan_.groups) {
    for (const std::string_view label : group.runs.front()->origin.labels) {
      const std::size_t equals = label.find('=');
      insert.bind(runs_.at(key), label.substr(0, equals), label.substr(equals + 1)).run();
    }
  }
}

void FetchedSession::write(const std::string& file) {
  stacks_ = {};
  callees_ = {};
  download_files(fleet_, std::filesystem::absolute(file).parent_path(), add_images());
  const auto whole_key = [](const auto& row) { return std::tie(row.slice, row.key); };
  add_up_equal(batch_.counts, whole_key, &CountRow::cost);
  std::erase_if(batch_.counts,
                [](const CountRow& row) { return row.cost.samples == 0 && row.cost.weight == 0; });
  add_up_equal(batch_.operations, whole_key, &OperationRow::cost);
  add_up_equal(
      batch_.running, [](const RunningRow& row) { return std::pair(row.slice, row.thread); },
      &RunningRow::time);
  add_up_heap_changes(batch_.heap_changes);

  const std::string partial = std::filesystem::absolute(file).native() + ".tmp";
  if (!open_at(AT_FDCWD, partial, O_WRONLY | O_CREAT | O_TRUNC, 0600))
    throw errno_error("cannot write {}", file);
  {
    const Database database(partial, file, Database::Access::kWrite);
    database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
    create_tables(database);
    Transaction transaction(database);
    write_rows(database, batch_);
    add_labels(database);
    transaction.commit();
  }
  if (::rename(partial.c_str(), file.c_str()) != 0) throw errno_error("cannot write {}", file);
}

}  // namespace opsample
