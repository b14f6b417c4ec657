#include "libsample/store/count_scanner.h"

#include <deque>
#include <filesystem>
#include <future>
#include <thread>

#include "libsample/store/tables.h"

namespace opsample {
namespace {

constexpr std::uintmax_t kSmallestWorthThreads = 8 << 20;
constexpr unsigned kMostScanningThreads = 4;
constexpr std::size_t kMostParts = 512;

using SliceRange = std::pair<SliceId, SliceId>;

// Together they have every id of the range, whether or not a slice has it.
std::vector<SliceRange> parts_of(const Database& reader, SliceId first, SliceId last) {
  Statement query(reader, "SELECT id FROM slices WHERE id > ? AND id <= ? ORDER BY id");
  std::vector<SliceId> starts{first};
  for (query.bind(first, last); query.step();) query.read(starts.emplace_back());
  std::vector<SliceRange> parts;
  const std::size_t step = starts.size() / kMostParts + 1;
  for (std::size_t i = 0; i < starts.size(); i += step)
    parts.emplace_back(starts[i],
                       i + step < starts.size() ? SliceId{raw(starts[i + step]) - 1} : last);
  return parts;
}

std::vector<CountRow> read_part(const Database& database, const std::string& sql, SliceRange part) {
  std::vector<CountRow> rows;
  Statement query(database, sql);
  for_each_row<CountRow>(query.bind(part.first, part.second),
                         [&](const CountRow& row) { rows.push_back(row); });
  return rows;
}

}  // namespace

CountScanner::CountScanner(const std::string& path, const std::string& shown_path) {
  std::error_code failure;
  const unsigned threads = std::min(std::thread::hardware_concurrency(), kMostScanningThreads);
  if (std::filesystem::file_size(path, failure) < kSmallestWorthThreads || failure || threads < 2)
    return;
  while (helpers_.size() < threads) {
    helpers_.push_back(std::make_unique<Database>(path, shown_path, Database::Access::kRead));
    helpers_.back()->execute("PRAGMA cache_size = 64");
    versions_.push_back(helpers_.back()->number("PRAGMA data_version"));
  }
}

CountScanner::~CountScanner() = default;

void CountScanner::join_transaction() {
  for (std::size_t i = 0; i < helpers_.size(); ++i) {
    helpers_[i]->execute("BEGIN; SELECT count(*) FROM sqlite_master");
    int has_moved = 0;
    ::sqlite3_file_control(helpers_[i]->handle(), "main", SQLITE_FCNTL_HAS_MOVED, &has_moved);
    if (has_moved != 0 || helpers_[i]->number("PRAGMA data_version") != versions_[i])
      return helpers_.clear();
  }
}

bool CountScanner::scan(const Database& reader, const std::string& query, SliceId first,
                        SliceId last, const std::function<void(const CountRow&)>& visit) const {
  if (helpers_.empty() || first == last) return false;
  const std::vector<SliceRange> parts = parts_of(reader, first, last);
  if (parts.size() < helpers_.size()) return false;
  // A connection gets its next part when its last has been taken.
  std::deque<std::future<std::vector<CountRow>>> ahead;
  for (std::size_t next = 0; next < parts.size() + helpers_.size(); ++next) {
    std::vector<CountRow> rows;
    if (next >= helpers_.size()) {
      rows = ahead.front().get();
      ahead.pop_front();
    }
    if (next < parts.size()) {
      ahead.push_back(std::async(std::launch::async, read_part,
                                 std::cref(*helpers_[next % helpers_.size()]), std::cref(query),
                                 parts[next]));
    }
    for (const CountRow& row : rows) visit(row);
  }
  return true;
}

}  // namespace opsample
