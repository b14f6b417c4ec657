#pragma once

#include <vector>

#include "libsample/store/rows.h"
#include "libsample/store/sqlite.h"

// The sums that flat reports read in place of the counts: `totals` by process and, in a session of
// many processes, `application_totals`. These functions keep the second equal to the first.
namespace opsample {

// A negative cost takes away, and rows that are left with nothing are removed.
void add_to_totals(const Database& database, std::vector<TotalRow> changes);

// Creates `application_totals` if the session has come to need it.
void begin_application_totals(const Database& database);

// Call it before `processes` replace their stored rows. The daemon may learn a process's executable
// or name after its first samples have been added up.
void follow_changed_applications(const Database& database,
                                 const std::vector<ProcessRow>& processes);

}  // namespace opsample
