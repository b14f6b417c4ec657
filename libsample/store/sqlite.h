#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "libsample/base/types.h"

namespace opsample {

class Database;

// An id that the table holds as NULL when there is none.
template <class Id>
struct NullIfZero {
  Id& id;
};
template <class Id>
NullIfZero(Id&) -> NullIfZero<Id>;

// A string that holds bytes, and not text.
template <class String>
struct Blob {
  String& bytes;
};
template <class String>
Blob(String&) -> Blob<String>;

template <class T>
concept StoredAsText = requires(T value) { to_text(value); };

template <class T>
concept StoredAsNumber = (std::is_enum_v<T> || std::is_integral_v<T>)&&!StoredAsText<T>;

class Statement {
 public:
  Statement(const Database& database, const std::string& sql);

  // Binds the next parameters. Text must outlive the statement's run.
  template <class... Values>
  Statement& bind(const Values&... values) {
    (bind_one(values), ...);
    return *this;
  }

  // True while there is a row. At the end the statement is ready to be bound again.
  bool step();
  void run();

  template <class... Values>
  void read(Values&... values) const {
    int column = 0;
    (read_one(column++, values), ...);
  }

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const { ::sqlite3_finalize(statement); }
  };

  void bind_null() { ::sqlite3_bind_null(statement_.get(), ++bound_); }
  void bind_one(std::string_view text);
  void bind_one(std::floating_point auto value) {
    ::sqlite3_bind_double(statement_.get(), ++bound_, value);
  }
  void bind_one(Blob<const std::string> blob) {
    ::sqlite3_bind_blob64(statement_.get(), ++bound_, blob.bytes.data(), blob.bytes.size(),
                          SQLITE_STATIC);
  }
  void bind_one(Nanoseconds span) { bind_one(span.count()); }
  void bind_one(WallTime time) { bind_one(time.time_since_epoch()); }
  void bind_one(StoredAsText auto value) { bind_one(to_text(value)); }
  void bind_one(StoredAsNumber auto value) {
    ::sqlite3_bind_int64(statement_.get(), ++bound_, static_cast<std::int64_t>(value));
  }
  template <class Id>
  void bind_one(NullIfZero<Id> value) {
    raw(value.id) == 0 ? bind_null() : bind_one(value.id);
  }
  template <class T>
  void bind_one(const std::optional<T>& value) {
    value ? bind_one(*value) : bind_null();
  }

  std::int64_t number(int column) const { return ::sqlite3_column_int64(statement_.get(), column); }
  std::string_view text(int column) const;
  void read_one(int column, std::string& value) const { value = text(column); }
  void read_one(int column, Blob<std::string> blob) const { blob.bytes = text(column); }
  void read_one(int column, Nanoseconds& span) const { span = Nanoseconds(number(column)); }
  void read_one(int column, WallTime& time) const { time = WallTime(Nanoseconds(number(column))); }
  void read_one(int column, StoredAsText auto& value) const { from_text(text(column), value); }
  template <StoredAsNumber T>
  void read_one(int column, T& value) const {
    value = static_cast<T>(number(column));
  }
  template <class Id>
  void read_one(int column, NullIfZero<Id> value) const {
    read_one(column, value.id);
  }
  template <class T>
  void read_one(int column, std::optional<T>& value) const {
    value.reset();
    if (::sqlite3_column_type(statement_.get(), column) != SQLITE_NULL) {
      read_one(column, value.emplace());
    }
  }

  const Database* database_;
  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
  int bound_ = 0;
};

// A connection. Failures are thrown as errors that name `shown_path`.
class Database {
 public:
  enum class Access { kRead, kWrite };

  // A writer's path is used as it is given, so one through /proc/self/fd pins its folder.
  Database(const std::string& path, std::string shown_path, Access access);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  sqlite3* handle() const { return connection_.get(); }
  const std::string& shown_path() const { return shown_path_; }

  void execute(const std::string& sql) const;
  std::int64_t number(const std::string& query) const;
  [[noreturn]] void fail() const;

 private:
  struct Close {
    void operator()(sqlite3* connection) const { ::sqlite3_close(connection); }
  };

  std::string shown_path_;
  std::unique_ptr<sqlite3, Close> connection_;
};

// Rolls back unless it is committed.
class Transaction {
 public:
  explicit Transaction(const Database& database) : database_(database) {
    database_.execute("BEGIN IMMEDIATE");
  }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  void commit() { database_.execute("COMMIT"); }

 private:
  const Database& database_;
};

}  // namespace opsample
