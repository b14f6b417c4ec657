#include "libsample/store/sqlite.h"

#include "libsample/base/error.h"

namespace opsample {
namespace {

constexpr int kBusyTimeoutMs = 10'000;

// SQLite resolves links in a path, then opens its side files by the result, which another user
// may redirect by renaming a parent folder. This file system keeps the path as it was given.
class VerbatimPaths {
 public:
  VerbatimPaths() : vfs_(*::sqlite3_vfs_find(nullptr)) {
    vfs_.zName = "opsample-verbatim";
    vfs_.xFullPathname = [](sqlite3_vfs*, const char* path, int size, char* out) {
      ::sqlite3_snprintf(size, out, "%s", path);
      return SQLITE_OK;
    };
    ::sqlite3_vfs_register(&vfs_, 0);
  }

  static const char* name() {
    static VerbatimPaths registered;  // SQLite links it into a list of its own
    return registered.vfs_.zName;
  }

 private:
  sqlite3_vfs vfs_;
};

}  // namespace

Statement::Statement(const Database& database, const std::string& sql) : database_(&database) {
  sqlite3_stmt* prepared = nullptr;
  if (::sqlite3_prepare_v2(database.handle(), sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK) {
    database.fail();
  }
  statement_.reset(prepared);
}

bool Statement::step() {
  const int result = ::sqlite3_step(statement_.get());
  if (result == SQLITE_ROW) return true;
  bound_ = 0;
  ::sqlite3_reset(statement_.get());
  if (result != SQLITE_DONE) database_->fail();
  return false;
}

void Statement::run() {
  while (step()) {
  }
}

void Statement::bind_one(std::string_view text) {
  ::sqlite3_bind_text64(statement_.get(), ++bound_, text.empty() ? "" : text.data(), text.size(),
                        SQLITE_STATIC, SQLITE_UTF8);
}

std::string_view Statement::text(int column) const {
  const auto* bytes = static_cast<const char*>(::sqlite3_column_blob(statement_.get(), column));
  return {bytes, static_cast<std::size_t>(::sqlite3_column_bytes(statement_.get(), column))};
}

Database::Database(const std::string& path, std::string shown_path, Access access)
    : shown_path_(std::move(shown_path)) {
  const bool writes = access == Access::kWrite;
  sqlite3* connection = nullptr;
  const int result = ::sqlite3_open_v2(
      path.c_str(), &connection,
      SQLITE_OPEN_NOMUTEX | (writes ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY),
      writes ? VerbatimPaths::name() : nullptr);
  connection_.reset(connection);
  if (result != SQLITE_OK) fail();
  ::sqlite3_busy_timeout(connection, kBusyTimeoutMs);
  // A session may come from anyone: its schema must not run code here.
  ::sqlite3_db_config(connection, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
  ::sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  ::sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  // A reader who may not create files can open the database only while the side files exist.
  int persist = 1;
  ::sqlite3_file_control(connection, "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
}

void Database::execute(const std::string& sql) const {
  if (::sqlite3_exec(handle(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK) fail();
}

std::int64_t Database::number(const std::string& query) const {
  Statement statement(*this, query);
  std::int64_t value = 0;
  if (statement.step()) statement.read(value);
  return value;
}

void Database::fail() const {
  const char* message = ::sqlite3_errmsg(handle());
  if (::sqlite3_errcode(handle()) == SQLITE_CANTOPEN && ::sqlite3_system_errno(handle()) == EMFILE)
    throw Error("cannot use {}: {}", shown_path_, errno_text(EMFILE));
  switch (::sqlite3_errcode(handle())) {
    case SQLITE_NOTADB:
      throw Error("{} is not an opsample session; `opctl --sessions` lists those that are",
                  shown_path_);
    case SQLITE_CORRUPT:
    case SQLITE_ERROR:
      throw Error("{} is damaged ({}); restore it from a copy, or move it away and record again",
                  shown_path_, message);
    case SQLITE_FULL:
      throw Error("cannot write {}: the disk is full; free some space", shown_path_);
    case SQLITE_BUSY:
      throw Error("{} is locked by another program; close that program", shown_path_);
    case SQLITE_CANTOPEN:
    case SQLITE_READONLY:
      throw Error("cannot use {}: {}; check the permissions of it and of its -wal and -shm files",
                  shown_path_, message);
    default: throw Error("cannot use {}: {}", shown_path_, message);
  }
}

Transaction::~Transaction() {
  if (::sqlite3_get_autocommit(database_.handle()) == 0) {
    ::sqlite3_exec(database_.handle(), "ROLLBACK", nullptr, nullptr, nullptr);
  }
}

}  // namespace opsample
