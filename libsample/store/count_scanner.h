#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "libsample/store/rows.h"

namespace opsample {

class Database;

// Reads a large session's counts on several threads, since SQLite takes longer to decode them than
// a report takes to add them up. Each thread has a connection of its own, and all must see the
// session as the reader's connection does.
class CountScanner {
 public:
  // Before the reader's connection is opened.
  CountScanner(const std::string& path, const std::string& shown_path);
  CountScanner(const CountScanner&) = delete;
  CountScanner& operator=(const CountScanner&) = delete;
  ~CountScanner();

  // Once the reader's transaction has begun. If anything has been committed or renamed since the
  // constructor, it scans nothing.
  void join_transaction();

  // `query` gives the columns of counts for the slices between its two parameters. The rows are
  // visited on this thread, in the order of their slices. False, with none visited, if threads
  // would not help.
  bool scan(const Database& reader, const std::string& query, SliceId first, SliceId last,
            const std::function<void(const CountRow&)>& visit) const;

 private:
  std::vector<std::unique_ptr<Database>> helpers_;
  std::vector<std::int64_t> versions_;
};

}  // namespace opsample
