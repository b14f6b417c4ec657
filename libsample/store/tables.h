#pragma once

// Which field of a row goes with which column. Writing and reading share this one list.

#include <string_view>
#include <tuple>

#include "libsample/store/rows.h"
#include "libsample/store/sqlite.h"

namespace opsample {

template <class Row>
struct Table;

template <>
struct Table<RunRow> {
  static constexpr std::string_view kName = "runs";
  static auto fields(auto& r) {
    return std::tie(r.id, r.started, r.ended, r.sampled, r.host, r.kernel, r.machine, r.cpu_model,
                    r.cpu_mhz, r.cpus, r.target, r.settings);
  }
};

template <>
struct Table<EventRow> {
  static constexpr std::string_view kName = "events";
  static auto fields(auto& r) {
    return std::tie(r.id, r.run, r.name, r.unit, r.period, r.frequency, r.kernel, r.user, r.counted,
                    r.enabled, r.running);
  }
};

template <>
struct Table<ImageRow> {
  static constexpr std::string_view kName = "images";
  static auto fields(auto& r) {
    return std::tie(r.id, r.kind, r.path, r.identity.build_id, r.identity.content_hash, r.anchor,
                    r.problem);
  }
};

template <>
struct Table<ProcessRow> {
  static constexpr std::string_view kName = "processes";
  static auto fields(auto& r) {
    return std::tuple_cat(std::tie(r.id, r.run, r.pid, r.name),
                          std::tuple(NullIfZero{r.application}), std::tie(r.idle));
  }
};

template <>
struct Table<ThreadRow> {
  static constexpr std::string_view kName = "threads";
  static auto fields(auto& r) { return std::tie(r.id, r.process, r.tid, r.name, r.cgroup); }
};

template <>
struct Table<FrameRow> {
  static constexpr std::string_view kName = "frames";
  static auto fields(auto& r) { return std::tie(r.id, r.image, r.offset); }
};

template <>
struct Table<StackRow> {
  static constexpr std::string_view kName = "stacks";
  static auto fields(auto& r) {
    return std::tuple_cat(std::tie(r.id), std::tuple(NullIfZero{r.parent}, NullIfZero{r.frame}),
                          std::tie(r.ending));
  }
};

template <>
struct Table<SymbolRow> {
  static constexpr std::string_view kName = "symbols";
  static auto fields(auto& r) { return std::tie(r.image, r.offset, r.size, r.name); }
};

template <>
struct Table<SliceRow> {
  static constexpr std::string_view kName = "slices";
  static auto fields(auto& r) { return std::tie(r.id, r.run, r.started, r.ended, r.detail); }
};

template <>
struct Table<CountRow> {
  static constexpr std::string_view kName = "counts";
  static auto fields(auto& r) {
    return std::tie(r.slice, r.key.event, r.key.thread, r.key.state, r.key.cpu, r.key.frame,
                    r.key.stack, r.cost.samples, r.cost.weight);
  }
};

template <>
struct Table<RunningRow> {
  static constexpr std::string_view kName = "running_times";
  static auto fields(auto& r) { return std::tie(r.slice, r.thread, r.time); }
};

template <>
struct Table<TotalRow> {
  static constexpr std::string_view kName = "totals";
  static auto fields(auto& r) {
    return std::tie(r.event, r.process, r.frame, r.cost.samples, r.cost.weight);
  }
};

template <>
struct Table<LossRow> {
  static constexpr std::string_view kName = "losses";
  static auto fields(auto& r) {
    return std::tie(r.slice, r.event, r.cpu, r.cause, r.samples, r.duration, r.incidents);
  }
};

// Calls `visit` with each row of a query that selects all of the table's columns.
template <class Row, class Visit>
void for_each_row(Statement& query, Visit&& visit) {
  Row row;
  while (query.step()) {
    std::apply([&](auto&&... fields) { query.read(fields...); }, Table<Row>::fields(row));
    visit(row);
  }
}

}  // namespace opsample
