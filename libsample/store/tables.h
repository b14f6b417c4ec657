#pragma once

// Which field of a row goes with which column. Writing and reading share this one list.

#include <string_view>
#include <tuple>

#include "libsample/base/format.h"
#include "libsample/store/rows.h"
#include "libsample/store/sqlite.h"

namespace opsample {

template <class Row>
struct Table;

template <>
struct Table<RunRow> {
  static constexpr std::string_view kName = "runs";
  static constexpr std::string_view kColumns =
      "id, started_ns, ended_ns, sampled_ns, host, kernel, machine, cpu_model, cpu_mhz, cpus, "
      "target, settings";
  static auto fields(auto& r) {
    return std::tie(r.id, r.started, r.ended, r.sampled, r.host, r.kernel, r.machine, r.cpu_model,
                    r.cpu_mhz, r.cpus, r.target, r.settings);
  }
};

template <>
struct Table<EventRow> {
  static constexpr std::string_view kName = "events";
  static constexpr std::string_view kColumns =
      "id, run_id, name, unit, period, frequency, kernel, user, counted, enabled_ns, running_ns, "
      "kind";
  static constexpr std::string_view kNewInFormat2 =
      "CASE name WHEN 'off-cpu' THEN 'waits' ELSE 'samples' END AS kind";
  static auto fields(auto& r) {
    return std::tie(r.id, r.run, r.name, r.unit, r.period, r.frequency, r.kernel, r.user, r.counted,
                    r.enabled, r.running, r.kind);
  }
};

template <>
struct Table<ImageRow> {
  static constexpr std::string_view kName = "images";
  static constexpr std::string_view kColumns =
      "id, kind, path, build_id, content_hash, anchor, problem, checksum";
  static constexpr std::string_view kNewInFormat2 = "NULL AS checksum";
  static auto fields(auto& r) {
    return std::tie(r.id, r.kind, r.path, r.identity.build_id, r.identity.content_hash, r.anchor,
                    r.problem, r.identity.checksum);
  }
};

template <>
struct Table<ProcessRow> {
  static constexpr std::string_view kName = "processes";
  static constexpr std::string_view kColumns =
      "id, run_id, pid, name, application_id, idle, parent_pid, command";
  static constexpr std::string_view kNewInFormat2 = "NULL AS parent_pid, NULL AS command";
  static auto fields(auto& r) {
    return std::tuple_cat(std::tie(r.id, r.run, r.pid, r.name),
                          std::tuple(NullIfZero{r.application}),
                          std::tie(r.idle, r.parent, r.command));
  }
};

template <>
struct Table<ThreadRow> {
  static constexpr std::string_view kName = "threads";
  static constexpr std::string_view kColumns = "id, process_id, tid, name, cgroup";
  static auto fields(auto& r) { return std::tie(r.id, r.process, r.tid, r.name, r.cgroup); }
};

template <>
struct Table<FrameRow> {
  static constexpr std::string_view kName = "frames";
  static constexpr std::string_view kColumns = "id, image_id, offset";
  static auto fields(auto& r) { return std::tie(r.id, r.image, r.offset); }
};

template <>
struct Table<StackRow> {
  static constexpr std::string_view kName = "stacks";
  static constexpr std::string_view kColumns = "id, parent_id, frame_id, ending";
  static auto fields(auto& r) {
    return std::tuple_cat(std::tie(r.id), std::tuple(NullIfZero{r.parent}, NullIfZero{r.frame}),
                          std::tie(r.ending));
  }
};

template <>
struct Table<SymbolRow> {
  static constexpr std::string_view kName = "symbols";
  static constexpr std::string_view kColumns = "image_id, offset, size, name";
  static auto fields(auto& r) { return std::tie(r.image, r.offset, r.size, r.name); }
};

template <>
struct Table<CodeObjectRow> {
  static constexpr std::string_view kName = "code_objects";
  static constexpr std::string_view kColumns =
      "image_id, language, name, file, first_line, address, code";
  static constexpr bool kIsOptional = true;
  static auto fields(auto& r) {
    return std::tuple_cat(std::tie(r.image, r.language, r.name, r.file, r.first_line, r.address),
                          std::tuple(Blob{r.code}));
  }
};

template <>
struct Table<CodeLineRow> {
  static constexpr std::string_view kName = "code_lines";
  static constexpr std::string_view kColumns = "image_id, offset, depth, name, file, line";
  static constexpr bool kIsOptional = true;
  static auto fields(auto& r) {
    return std::tie(r.image, r.offset, r.depth, r.name, r.file, r.line);
  }
};

template <>
struct Table<SliceRow> {
  static constexpr std::string_view kName = "slices";
  static constexpr std::string_view kColumns = "id, run_id, started_ns, ended_ns, detail";
  static auto fields(auto& r) { return std::tie(r.id, r.run, r.started, r.ended, r.detail); }
};

template <>
struct Table<CountRow> {
  static constexpr std::string_view kName = "counts";
  static constexpr std::string_view kColumns =
      "slice_id, event_id, thread_id, state, cpu, frame_id, stack_id, samples, weight";
  static auto fields(auto& r) {
    return std::tie(r.slice, r.key.event, r.key.thread, r.key.state, r.key.cpu, r.key.frame,
                    r.key.stack, r.cost.samples, r.cost.weight);
  }
};

template <>
struct Table<RunningRow> {
  static constexpr std::string_view kName = "running_times";
  static constexpr std::string_view kColumns = "slice_id, thread_id, running_ns";
  static auto fields(auto& r) { return std::tie(r.slice, r.thread, r.time); }
};

template <>
struct Table<TotalRow> {
  static constexpr std::string_view kName = "totals";
  static constexpr std::string_view kColumns = "event_id, process_id, frame_id, samples, weight";
  static auto fields(auto& r) {
    return std::tie(r.event, r.process, r.frame, r.cost.samples, r.cost.weight);
  }
};

template <>
struct Table<ApplicationTotalRow> {
  static constexpr std::string_view kName = "application_totals";
  static constexpr std::string_view kColumns =
      "event_id, application_id, process_name, idle, frame_id, samples, weight";
  static auto fields(auto& r) {
    return std::tie(r.event, r.application.image, r.application.name, r.application.idle, r.frame,
                    r.cost.samples, r.cost.weight);
  }
};

template <>
struct Table<LossRow> {
  static constexpr std::string_view kName = "losses";
  static constexpr std::string_view kColumns =
      "slice_id, event_id, cpu, cause, samples, duration_ns, incidents";
  static auto fields(auto& r) {
    return std::tie(r.slice, r.event, r.cpu, r.cause, r.samples, r.duration, r.incidents);
  }
};

template <>
struct Table<HeapChangeRow> {
  static constexpr std::string_view kName = "heap_changes";
  static constexpr std::string_view kColumns =
      "slice_id, allocated_slice_id, event_id, thread_id, frame_id, stack_id, samples, weight, "
      "blocks";
  static constexpr bool kIsOptional = true;
  static auto fields(auto& r) {
    return std::tie(r.slice, r.allocated, r.event, r.thread, r.frame, r.stack, r.cost.samples,
                    r.cost.weight, r.blocks);
  }
};

template <>
struct Table<HeapSpanRow> {
  static constexpr std::string_view kName = "heap_spans";
  static constexpr std::string_view kColumns = "process_id, began_ns, ended_ns";
  static constexpr bool kIsOptional = true;
  static auto fields(auto& r) { return std::tie(r.process, r.began, r.ended); }
};

template <>
struct Table<TargetRow> {
  static constexpr std::string_view kName = "targets";
  static constexpr std::string_view kColumns = "id, run_id, kind, name";
  static constexpr bool kIsOptional = true;
  static auto fields(auto& r) { return std::tie(r.id, r.run, r.kind, r.name); }
};

template <>
struct Table<OperationRow> {
  static constexpr std::string_view kName = "operations";
  static constexpr std::string_view kColumns =
      "slice_id, event_id, thread_id, name, device, target_id, outcome, bucket, calls, bytes, "
      "total_ns, longest_ns, frame_id, stack_id";
  static constexpr bool kIsOptional = true;
  static auto fields(auto& r) {
    auto& sums = r.cost.sums;
    return std::tie(r.slice, r.key.event, r.key.thread, r.key.name, r.key.device, r.key.target,
                    r.key.outcome, r.key.bucket, sums.calls, sums.bytes, sums.total, sums.longest,
                    r.cost.frame, r.cost.stack);
  }
};

// A query for all of a table's columns. A session of format 1 is read as if it had been migrated.
template <class Row>
std::string select_all(std::int64_t format = 2) {
  std::string table(Table<Row>::kName);
  if constexpr (requires { Table<Row>::kNewInFormat2; }) {
    if (format < 2) table = fmt::format("(SELECT *, {} FROM {})", Table<Row>::kNewInFormat2, table);
  }
  return fmt::format("SELECT {} FROM {}", Table<Row>::kColumns, table);
}

// Calls `visit` with each row of a query that begins with select_all().
template <class Row, class Visit>
void for_each_row(Statement& query, Visit&& visit) {
  Row row;
  while (query.step()) {
    std::apply([&](auto&&... fields) { query.read(fields...); }, Table<Row>::fields(row));
    visit(row);
  }
}

}  // namespace opsample
