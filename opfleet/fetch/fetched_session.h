#pragma once

#include <absl/container/flat_hash_map.h>

#include "opfleet/fetch/plan.h"

namespace opsample {

// What every row of an answer starts with.
struct FetchedRow {
  FleetId group{};
  FleetId who{};  // a task or a service, as the plan has it
  FleetId event{};
  WallTime time{};
  FleetId image{};
  FileOffset offset{};
  FleetId stack{};
  Cost cost{};  // wraps around when it is negative
};

// The ids of a fleet's tasks, with what they stand for.
struct FetchedTask {
  FleetId process{};
  FleetId service{};
  std::int64_t pid = 0;
  std::string command{};
  std::int64_t tid = 0;
  std::string name{};
  std::string cgroup{};
  std::int64_t position = 0;
};

// Makes a session of the server's sums, and asks it for the tasks, stacks and images in them.
class FetchedSession {
 public:
  FetchedSession(Fleet& fleet, const FetchPlan& plan);

  // For the rows that are about to be added.
  void look_up(const std::vector<FetchedRow>& rows);

  void add_count(const FetchedRow& row, ThreadState state);
  void add_running_time(const FetchedRow& row);
  void add_loss(const FetchedRow& row, LossCause cause, std::uint64_t incidents);
  void add_heap_change(const FetchedRow& row, WallTime allocated, std::uint64_t blocks);
  void add_operation(const FetchedRow& row, OperationKey key, const TargetRow& target,
                     OperationSums sums);
  void add_heap_span(FleetId process, WallTime began, WallTime ended);
  // Samples that a report only counts: those of idle CPUs, and those that were not selected.
  void add_unplaced(FleetId event, Cost cost, bool is_idle);

  std::uint64_t samples_of(FleetId event) { return samples_[event]; }
  // Downloads the programs too.
  void write(const std::string& file);

 private:
  void add_runs();
  void look_up_rows(const char* table, std::string_view columns, std::set<FleetId> ids,
                    const std::function<void(FleetId, class ByteReader&)>& take);
  std::set<std::string> add_images();
  void add_labels(const class Database& database) const;

  RunId run_of(const FetchedRow& row) const { return runs_.at(row.group); }
  EventId event_of(const FetchedRow& row) const { return events_.at({run_of(row), row.event}); }
  Cost mean_cost(const FetchedRow& row);
  SliceId slice_of(WallTime time) const;
  ThreadId thread_of(const FetchedRow& row);
  ImageId image_of(FleetId image);
  FrameId frame_of(FleetId image, FileOffset offset);
  StackId stack_of(FleetId stack) const {
    return stack == FleetId{} ? StackId{} : stacks_.at(stack);
  }

  Fleet& fleet_;
  const FetchPlan& plan_;
  Batch batch_;
  LastIds last_;
  std::map<FleetId, RunId> runs_;  // by group
  absl::flat_hash_map<std::pair<RunId, FleetId>, EventId> events_;
  absl::flat_hash_map<FleetId, FetchedTask> tasks_;
  absl::flat_hash_map<std::pair<RunId, FleetId>, ThreadId> threads_;
  std::map<std::tuple<FleetId, FleetId, RunId>, ProcessId> processes_;  // by process and service
  absl::flat_hash_map<FleetId, ImageId> images_;
  absl::flat_hash_map<std::pair<FleetId, FileOffset>, FrameId> frames_;
  absl::flat_hash_map<FleetId, StackId> stacks_;
  absl::flat_hash_map<std::pair<StackId, FrameId>, StackId> callees_;
  std::map<StackEnding, StackId> roots_;
  std::map<std::tuple<RunId, TargetKind, std::string>, TargetId> targets_;
  std::map<FleetId, std::uint64_t> samples_;                        // by event
  std::map<std::pair<FleetId, FleetId>, std::int64_t> remainders_;  // by group and event
};

}  // namespace opsample
