#pragma once

#include <set>
#include <string>
#include <vector>

#include "libsample/profile/name_code.h"
#include "libsample/profile/sample_source.h"
#include "libsample/render/document.h"
#include "libsample/store/sqlite.h"

namespace opsample {

struct QueryResult {
  std::vector<std::string> columns;
  std::vector<std::vector<Value>> rows;
};

// The user's query on the named tables. It can read those, and do nothing else.
class Query {
 public:
  // Throws a UsageError unless it is one SELECT that the tables can answer.
  explicit Query(std::string sql);

  // A profile is loaded and named only as far as the query's columns need.
  Detail detail() const;
  Names names() const;

  QueryResult run(const Profile& profile);

 private:
  using Prepared = std::unique_ptr<sqlite3_stmt, decltype(&::sqlite3_finalize)>;

  Prepared prepare();
  bool reads_any(std::initializer_list<const char*> columns) const;
  [[noreturn]] void reject() const;

  std::string sql_;
  Database database_{":memory:", "the query's tables", Database::Access::kWrite};
  std::set<std::string> columns_read_;
};

}  // namespace opsample
