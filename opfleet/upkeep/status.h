#pragma once

#include "opfleet/server/fleet.h"

namespace opsample {

// A row for each host, as a table or as JSON.
std::string fleet_status(Fleet& fleet, bool as_json);

}  // namespace opsample
