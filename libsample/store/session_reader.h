#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libsample/store/rows.h"

namespace opsample {

class CountScanner;
class Database;

// What is remembered of a run after a reset. It has its first start.
struct ErasedRun {
  RunRow run;
  std::vector<std::pair<EventRow, std::int64_t>> samples;  // those that had expired too
};

// One consistent view of a session, even of one that is being written. Drop it soon: while it
// lives, the daemon's log can't be emptied.
class SessionReader {
 public:
  template <class Row>
  using Visit = std::function<void(const Row&)>;

  enum class Use { kLookUp, kScanCounts };

  explicit SessionReader(const std::string& path, Use use = Use::kLookUp);
  SessionReader(const SessionReader&) = delete;
  SessionReader& operator=(const SessionReader&) = delete;
  ~SessionReader();

  // A whole table, in the order of its key. Not for counts or totals.
  template <class Row>
  void for_each(const Visit<Row>& visit) const;
  template <class Row>
  std::vector<Row> rows() const {
    std::vector<Row> all;
    for_each<Row>([&](const Row& row) { all.push_back(row); });
    return all;
  }

  // Finds one row by its id, for when few of a table's are needed. The reader must outlive it.
  template <class Row>
  std::function<std::optional<Row>(decltype(Row::id))> finder() const;

  // How many samples each event has in the whole session.
  std::map<EventId, std::uint64_t> samples_by_event() const;

  // The whole session, with no time axis. A key may come twice.
  void for_each_total(const Visit<TotalRow>& visit) const;
  // The same, but as many of them as the session has by application go to the first function.
  void for_each_total(const Visit<ApplicationTotalRow>& by_application,
                      const Visit<TotalRow>& by_process) const;
  bool has_application_totals() const;
  // The counts of a range of slices, both ends included.
  void for_each_count(SliceId first, SliceId last, const Visit<CountRow>& visit) const;
  // The same, added up over each thread's CPUs, frames and stacks. The frame is any one of them.
  void for_each_thread_count(SliceId first, SliceId last, const Visit<CountRow>& visit) const;

  void for_each_running_time(SliceId first, SliceId last, const Visit<RunningRow>& visit) const;
  void for_each_operation(SliceId first, SliceId last, const Visit<OperationRow>& visit) const;
  // Of losses, or of the heap's changes.
  template <class Row>
  void for_each_in(SliceId slice, const Visit<Row>& visit) const;
  // How many system calls or disk requests each event has in the whole session.
  std::map<EventId, std::uint64_t> operations_by_event() const;

  // As rows<EventRow>(), but where runs sampled one event with different scopes, each scope has a
  // name of its own.
  std::vector<EventRow> events() const;

  // The start that it was first stored with. That never changes, even if the clock is set back.
  WallTime first_start_of(const RunRow& run) const;
  std::map<std::string, std::string> labels_of(const RunRow& run) const;
  std::vector<ErasedRun> erased_runs() const;

  // Writes the session to a new single file.
  void copy_to(const std::string& path, bool with_commands) const;

 private:
  void scan_counts(const std::string& query, SliceId first, SliceId last,
                   const Visit<CountRow>& visit) const;

  std::unique_ptr<CountScanner> scanner_;  // for kScanCounts
  std::unique_ptr<Database> database_;
  bool blank_ = false;
  std::int64_t format_ = 0;
};

struct SessionSummary {
  std::vector<RunRow> runs;
  std::vector<std::string> events;
  std::uint64_t samples = 0;  // idle ones included
  std::uint64_t idle = 0;
  std::uint64_t lost = 0;
};

SessionSummary summarize(const SessionReader& session);

// The bytes on disk, with the write-ahead log.
std::uint64_t session_size(const std::string& path);

}  // namespace opsample
