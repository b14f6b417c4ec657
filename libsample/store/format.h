#pragma once

#include <vector>

#include "libsample/store/rows.h"
#include "libsample/store/sqlite.h"

namespace opsample {

inline constexpr std::int64_t kApplicationId = 0x4f50534d;  // "OPSM"
inline constexpr std::int64_t kFormatVersion = 1;

// True for a database with nothing in it, not even tables.
bool is_blank(const Database& database);
// Throws unless the database is a session that this release reads.
void check_format(const Database& database);
void create_tables(const Database& database);

// What `totals` lacks: the sums of the slices after the roll-up mark.
std::vector<TotalRow> sum_unrolled_counts(const Database& database);

}  // namespace opsample
