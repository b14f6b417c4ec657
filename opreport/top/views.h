#pragma once

#include "opreport/top/screens.h"

namespace opsample {

// Each fills a screen from a profile of one event, but for show_source.

// Functions, images, processes or threads, the costliest first.
void show_ranking(Screen& screen, const Profile& profile, const Query& query);
void show_callers(Screen& screen, const Profile& profile, const Query& query);
// The second event is the cost of what a line calls. `total` is what the function's share is of.
void show_source(Screen& screen, Profile& profile, const Query& query, Cost total,
                 SourceFiles& sources);

}  // namespace opsample
