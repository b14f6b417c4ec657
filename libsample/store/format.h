#pragma once

#include <vector>

#include "libsample/store/rows.h"
#include "libsample/store/sqlite.h"

namespace opsample {

inline constexpr std::int64_t kApplicationId = 0x4f50534d;  // "OPSM"
inline constexpr std::int64_t kFormatVersion = 2;

// True for a database with nothing in it, not even tables.
bool is_blank(const Database& database);
// Returns its format. Throws unless the database is a session that this release reads.
std::int64_t check_format(const Database& database);
void create_tables(const Database& database);
// Those of code_tables.sql, which a session has only once they are needed.
void create_code_tables(const Database& database);
void create_heap_tables(const Database& database);
void create_operation_tables(const Database& database);
void create_run_tables(const Database& database);
void create_application_totals(const Database& database);

WallTime read_first_start(const Database& database, const RunRow& run);
bool has_table(const Database& database, std::string_view name);
// Brings an older format up to date, in one transaction.
void migrate(const Database& database);

// Saving a session copies it and then empties it. If the writer was killed between the two, this is
// true, and the session counts as empty. `folder` holds it.
bool has_been_saved(const Database& database, const std::string& folder);

// What `totals` lacks: the sums of the slices after the roll-up mark.
std::vector<TotalRow> sum_unrolled_counts(const Database& database);

}  // namespace opsample
