#include "opreport/sql/query.h"

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "opreport/sql/named_tables.h"

namespace opsample {
namespace {

// SQLite asks this about each thing that a statement is going to do, as it compiles it.
int allow_only_reading(void* columns_read, int action, const char* table, const char* column,
                       const char* /*database*/, const char* /*view*/) {
  if (action == SQLITE_READ) {
    static_cast<std::set<std::string>*>(columns_read)
        ->insert(std::string_view(table) == "stack_frames" ? "stack_id" : column);
  }
  const bool only_reads = action == SQLITE_READ || action == SQLITE_SELECT ||
                          action == SQLITE_FUNCTION || action == SQLITE_RECURSIVE;
  return only_reads ? SQLITE_OK : SQLITE_DENY;
}

Value value_at(sqlite3_stmt* row, int column) {
  const int type = ::sqlite3_column_type(row, column);
  if (type == SQLITE_NULL) return nullptr;
  if (type == SQLITE_INTEGER) return std::int64_t{::sqlite3_column_int64(row, column)};
  if (type == SQLITE_FLOAT) return ::sqlite3_column_double(row, column);
  const auto* start = static_cast<const char*>(::sqlite3_column_blob(row, column));
  const std::string_view bytes(start,
                               static_cast<std::size_t>(::sqlite3_column_bytes(row, column)));
  return type == SQLITE_BLOB ? hex_string(bytes) : std::string(bytes);
}

}  // namespace

Query::Query(std::string sql) : sql_(std::move(sql)) {
  create_named_tables(database_);
  prepare();
}

Query::Prepared Query::prepare() {
  sqlite3* handle = database_.handle();
  ::sqlite3_set_authorizer(handle, allow_only_reading, &columns_read_);
  const auto next_statement = [&](const char*& text) {
    sqlite3_stmt* statement = nullptr;
    if (::sqlite3_prepare_v2(handle, text, -1, &statement, &text) != SQLITE_OK) reject();
    return Prepared(statement, &::sqlite3_finalize);
  };
  const char* rest = sql_.c_str() + (sql_.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  Prepared statement = next_statement(rest);
  if (!statement || next_statement(rest) || ::sqlite3_stmt_readonly(statement.get()) == 0 ||
      ::sqlite3_column_count(statement.get()) == 0) {
    throw UsageError(
        "--sql takes one SELECT, such as 'SELECT symbol, sum(weight) FROM profile GROUP BY 1'");
  }
  return statement;
}

void Query::reject() const {
  if (::sqlite3_errcode(database_.handle()) == SQLITE_AUTH)
    throw UsageError("--sql can only read, with SELECT; --format=sqlite gives tables to change");
  const std::string_view message = ::sqlite3_errmsg(database_.handle());
  throw UsageError("--sql: {}{}", message,
                   message.starts_with("no such")
                       ? "; `profile` has event, time, pid, process, command, tid, thread, cgroup, "
                         "cpu, state, application, image, symbol, file, line, stack_id, samples, "
                         "weight, host and labels, and `stacks` has stack_id, depth, image, "
                         "symbol, file, line and inlined"
                       : "; `man opreport` describes the tables");
}

bool Query::reads_any(std::initializer_list<const char*> columns) const {
  // SQLite doesn't tell of the columns that these joins compare.
  const std::string words = lower_case(sql_);
  if (words.find("using") != std::string::npos || words.find("natural") != std::string::npos)
    return true;
  return std::ranges::any_of(columns,
                             [&](const char* name) { return columns_read_.contains(name); });
}

Detail Query::detail() const {
  return {.threads = reads_any({"tid", "thread", "cgroup"}),
          .cpus = reads_any({"cpu"}),
          .stacks = reads_any({"stack_id"}),
          .times = reads_any({"time"}),
          .joins_processes = !reads_any({"pid", "process", "command"}),
          .flat_waits = true,
          .hosts = reads_any({"host"}),
          .labels = reads_any({"labels"})};
}

Names Query::names() const {
  if (reads_any({"file", "line", "stack_id"})) return Names::kLines;
  return reads_any({"symbol"}) ? Names::kFunctions : Names::kNone;
}

QueryResult Query::run(const Profile& profile) {
  ::sqlite3_set_authorizer(database_.handle(), nullptr, nullptr);
  fill_named_tables(database_, profile);
  const Prepared statement = prepare();
  QueryResult result;
  const int width = ::sqlite3_column_count(statement.get());
  for (int column = 0; column < width; ++column)
    result.columns.emplace_back(::sqlite3_column_name(statement.get(), column));
  for (int status = 0; (status = ::sqlite3_step(statement.get())) != SQLITE_DONE;) {
    if (status != SQLITE_ROW) reject();
    std::vector<Value>& row = result.rows.emplace_back();
    for (int column = 0; column < width; ++column) row.push_back(value_at(statement.get(), column));
  }
  return result;
}

}  // namespace opsample
