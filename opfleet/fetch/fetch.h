#pragma once

#include "opfleet/fetch/fetch_options.h"
#include "opfleet/server/fleet.h"

namespace opsample {

// Has the shards select and add up, and writes their answers as a session. Returns what its reader
// should know, such as which hosts are missing.
std::vector<std::string> fetch_session(Fleet& fleet, const FetchRequest& request);

}  // namespace opsample
