#pragma once

// A profile as SQL tables, with names in place of the store's offsets. docs/reports.md has their
// columns.

#include "libsample/profile/profile.h"
#include "libsample/store/sqlite.h"

namespace opsample {

void create_named_tables(const Database& database);
// What the profile wasn't loaded or named with is null.
void fill_named_tables(const Database& database, const Profile& profile);

}  // namespace opsample
