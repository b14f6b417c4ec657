#include "libsample/store/session_reader.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/store/count_scanner.h"
#include "libsample/store/format.h"
#include "libsample/store/tables.h"

namespace opsample {
namespace {

// Without opening the file: closing any descriptor of it would drop this process's SQLite locks.
void check_readable(const std::string& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw Error("{} is not an opsample session: it is not a regular file", path);
  }
  if (::access(path.c_str(), R_OK) == 0) return;
  if (errno != EACCES) throw errno_error("cannot read the session {}", path);
  throw Error(
      "no permission to read the session {}; use sudo, or have its owner share it with "
      "`opctl --group=GROUP`",
      path);
}

}  // namespace

SessionReader::SessionReader(const std::string& path, Use use) {
  check_readable(path);
  if (use == Use::kScanCounts)
    scanner_ = std::make_unique<CountScanner>(std::filesystem::absolute(path), path);
  // An absolute path, so that a name that begins with "file:" is not taken for a URI.
  database_ =
      std::make_unique<Database>(std::filesystem::absolute(path), path, Database::Access::kRead);
  // Tables are read once, so a larger cache would only cost page faults.
  database_->execute("PRAGMA cache_size = 64; BEGIN");
  blank_ = is_blank(*database_);
  if (!blank_) format_ = check_format(*database_);
  blank_ |=
      format_ >= 2 && has_been_saved(*database_, std::filesystem::absolute(path).parent_path());
  if (scanner_) scanner_->join_transaction();
}

SessionReader::~SessionReader() = default;

template <class Row>
void SessionReader::for_each(const Visit<Row>& visit) const {
  constexpr bool kIsOptional = requires { Table<Row>::kIsOptional; };
  if (blank_ || (kIsOptional && !has_table(*database_, Table<Row>::kName))) return;
  Statement query(*database_, select_all<Row>(format_));
  for_each_row<Row>(query, [&](const Row& row) {
    if constexpr (std::is_same_v<Row, ImageRow>) {
      // Both become parts of paths, and a session may come from anyone.
      if ((row.identity.build_id + row.identity.content_hash)
              .find_first_not_of("0123456789abcdef") != std::string::npos) {
        throw Error("{} is damaged: an image's identity is not in hex; record again",
                    database_->shown_path());
      }
    }
    visit(row);
  });
}

template void SessionReader::for_each(const Visit<RunRow>&) const;
template void SessionReader::for_each(const Visit<EventRow>&) const;
template void SessionReader::for_each(const Visit<ImageRow>&) const;
template void SessionReader::for_each(const Visit<ProcessRow>&) const;
template void SessionReader::for_each(const Visit<ThreadRow>&) const;
template void SessionReader::for_each(const Visit<FrameRow>&) const;
template void SessionReader::for_each(const Visit<StackRow>&) const;
template void SessionReader::for_each(const Visit<SymbolRow>&) const;
template void SessionReader::for_each(const Visit<CodeObjectRow>&) const;
template void SessionReader::for_each(const Visit<CodeLineRow>&) const;
template void SessionReader::for_each(const Visit<SliceRow>&) const;
template void SessionReader::for_each(const Visit<LossRow>&) const;
template void SessionReader::for_each(const Visit<HeapChangeRow>&) const;
template void SessionReader::for_each(const Visit<HeapSpanRow>&) const;
template void SessionReader::for_each(const Visit<TargetRow>&) const;

template <class Row>
std::function<std::optional<Row>(decltype(Row::id))> SessionReader::finder() const {
  if (blank_) return [](auto) { return std::nullopt; };
  const auto query =
      std::make_shared<Statement>(*database_, select_all<Row>(format_) + " WHERE id = ?");
  return [query](auto id) {
    std::optional<Row> found;
    for_each_row<Row>(query->bind(id), [&](const Row& row) { found = row; });
    return found;
  };
}

template std::function<std::optional<ProcessRow>(ProcessId)> SessionReader::finder<ProcessRow>()
    const;
template std::function<std::optional<ThreadRow>(ThreadId)> SessionReader::finder<ThreadRow>() const;
template std::function<std::optional<FrameRow>(FrameId)> SessionReader::finder<FrameRow>() const;
template std::function<std::optional<StackRow>(StackId)> SessionReader::finder<StackRow>() const;

std::map<EventId, std::uint64_t> SessionReader::samples_by_event() const {
  std::map<EventId, std::uint64_t> sums;
  if (blank_) return sums;
  Statement query(*database_,
                  "SELECT event_id, sum(samples) FROM totals GROUP BY event_id UNION ALL "
                  "SELECT event_id, sum(samples) FROM counts "
                  "WHERE slice_id > (SELECT slice_id FROM rollup) GROUP BY slice_id, event_id");
  while (query.step()) {
    EventId event{};
    std::uint64_t samples = 0;
    query.read(event, samples);
    sums[event] += samples;
  }
  return sums;
}

void SessionReader::for_each_total(const Visit<TotalRow>& visit) const {
  if (blank_) return;
  Statement query(*database_, select_all<TotalRow>());
  for_each_row<TotalRow>(query, visit);
  for (const TotalRow& row : sum_unrolled_counts(*database_)) visit(row);
}

bool SessionReader::has_application_totals() const {
  return !blank_ && has_table(*database_, Table<ApplicationTotalRow>::kName);
}

void SessionReader::for_each_total(const Visit<ApplicationTotalRow>& by_application,
                                   const Visit<TotalRow>& by_process) const {
  if (!has_application_totals()) return for_each_total(by_process);
  Statement query(*database_, select_all<ApplicationTotalRow>());
  for_each_row<ApplicationTotalRow>(query, by_application);
  for (const TotalRow& row : sum_unrolled_counts(*database_)) by_process(row);
}

void SessionReader::scan_counts(const std::string& query, SliceId first, SliceId last,
                                const Visit<CountRow>& visit) const {
  if (blank_) return;
  if (scanner_ && scanner_->scan(*database_, query, first, last, visit)) return;
  Statement statement(*database_, query);
  for_each_row<CountRow>(statement.bind(first, last), visit);
}

void SessionReader::for_each_count(SliceId first, SliceId last,
                                   const Visit<CountRow>& visit) const {
  scan_counts(select_all<CountRow>() + " WHERE slice_id BETWEEN ? AND ?", first, last, visit);
}

void SessionReader::for_each_thread_count(SliceId first, SliceId last,
                                          const Visit<CountRow>& visit) const {
  // These are the first columns of the key, so nothing is sorted.
  scan_counts(
      "SELECT slice_id, event_id, thread_id, state, -1, frame_id, 0, sum(samples), sum(weight) "
      "FROM counts WHERE slice_id BETWEEN ? AND ? GROUP BY slice_id, event_id, thread_id, state",
      first, last, visit);
}

void SessionReader::for_each_running_time(SliceId first, SliceId last,
                                          const Visit<RunningRow>& visit) const {
  if (blank_) return;
  Statement query(*database_, select_all<RunningRow>() + " WHERE slice_id BETWEEN ? AND ?");
  for_each_row<RunningRow>(query.bind(first, last), visit);
}

void SessionReader::for_each_operation(SliceId first, SliceId last,
                                       const Visit<OperationRow>& visit) const {
  if (!has_table(*database_, "operations")) return;
  Statement query(*database_, select_all<OperationRow>() + " WHERE slice_id BETWEEN ? AND ?");
  for_each_row<OperationRow>(query.bind(first, last), visit);
}

template <class Row>
void SessionReader::for_each_in(SliceId slice, const Visit<Row>& visit) const {
  if (!has_table(*database_, Table<Row>::kName)) return;
  Statement query(*database_, select_all<Row>() + " WHERE slice_id = ?");
  for_each_row<Row>(query.bind(slice), visit);
}

template void SessionReader::for_each_in(SliceId, const Visit<LossRow>&) const;
template void SessionReader::for_each_in(SliceId, const Visit<HeapChangeRow>&) const;

WallTime SessionReader::first_start_of(const RunRow& run) const {
  return read_first_start(*database_, run);
}

std::map<std::string, std::string> SessionReader::labels_of(const RunRow& run) const {
  std::map<std::string, std::string> labels;
  if (!has_table(*database_, "run_labels")) return labels;
  Statement query(*database_, "SELECT key, value FROM run_labels WHERE run_id = ?");
  for (query.bind(run.id); query.step();) {
    std::pair<std::string, std::string> label;
    query.read(label.first, label.second);
    labels.insert(std::move(label));
  }
  return labels;
}

std::vector<ErasedRun> SessionReader::erased_runs() const {
  std::vector<ErasedRun> erased;
  if (!has_table(*database_, "erased_events")) return erased;
  Statement query(*database_,
                  "SELECT run_id, host, started_ns, ended_ns, event_id, name, unit, kind, period, "
                  "frequency, kernel, user, samples FROM erased_events ORDER BY rowid");
  while (query.step()) {
    RunRow run;
    EventRow event;
    std::int64_t samples = 0;
    query.read(run.id, run.host, run.started, run.ended, event.id, event.name, event.unit,
               event.kind, event.period, event.frequency, event.kernel, event.user, samples);
    if (erased.empty() || erased.back().run.started != run.started) erased.push_back({run, {}});
    erased.back().samples.emplace_back(event, samples);
  }
  return erased;
}

std::map<EventId, std::uint64_t> SessionReader::operations_by_event() const {
  std::map<EventId, std::uint64_t> sums;
  if (!has_table(*database_, "operations")) return sums;
  Statement query(*database_,
                  "SELECT event_id, sum(calls) FROM operations GROUP BY slice_id, event_id");
  while (query.step()) {
    EventId event{};
    std::uint64_t calls = 0;
    query.read(event, calls);
    sums[event] += calls;
  }
  return sums;
}

std::vector<EventRow> SessionReader::events() const {
  std::vector<EventRow> events = rows<EventRow>();
  const auto bare_name = [](const std::string& name) {
    return name.substr(0, name.size() - (name.ends_with(":u") || name.ends_with(":k") ? 2 : 0));
  };
  std::map<std::string, std::set<Scope>> scopes;
  for (const EventRow& event : events) scopes[bare_name(event.name)].insert(event.scope());
  for (EventRow& event : events) {
    if (event.scope() != Scope::kBoth && scopes[event.name].size() > 1)
      event.name += event.scope() == Scope::kUser ? ":u" : ":k";
  }
  return events;
}

void SessionReader::copy_to(const std::string& path, bool with_commands) const {
  const std::string target = std::filesystem::absolute(path);
  const Database copy(target, path, Database::Access::kWrite);
  // Unlike VACUUM, a backup runs inside this reader's transaction, and so copies what it sees.
  sqlite3_backup* backup =
      ::sqlite3_backup_init(copy.handle(), "main", database_->handle(), "main");
  if (backup == nullptr) copy.fail();
  ::sqlite3_backup_step(backup, -1);
  if (::sqlite3_backup_finish(backup) != SQLITE_OK) copy.fail();
  int persist = 0;
  ::sqlite3_file_control(copy.handle(), "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
  copy.execute("PRAGMA journal_mode = DELETE");
  // VACUUM, so that the file's free pages don't keep them.
  if (!with_commands && format_ >= 2) copy.execute("UPDATE processes SET command = NULL; VACUUM");
}

SessionSummary summarize(const SessionReader& session) {
  SessionSummary summary{.runs = session.rows<RunRow>(), .events = {}};
  std::set<EventId> counted_twice;
  for (const EventRow& event : session.events()) {
    if (std::ranges::count(summary.events, event.name) == 0) summary.events.push_back(event.name);
    if (event.kind == EventKind::kAllocations) counted_twice.insert(event.id);
  }
  std::set<ProcessId> idle;
  for (const ProcessRow& process : session.rows<ProcessRow>()) {
    if (process.idle) idle.insert(process.id);
  }
  session.for_each_total([&](const TotalRow& total) {
    if (!counted_twice.contains(total.event)) summary.samples += total.cost.samples;
    if (idle.contains(total.process)) summary.idle += total.cost.samples;
  });
  for (const LossRow& loss : session.rows<LossRow>()) summary.lost += loss.samples;
  return summary;
}

std::uint64_t session_size(const std::string& path) {
  std::uint64_t size = 0;
  for (const std::string& file : {path, path + "-wal"}) {
    struct stat status {};
    if (::stat(file.c_str(), &status) == 0) size += static_cast<std::uint64_t>(status.st_size);
  }
  return size;
}

}  // namespace opsample
