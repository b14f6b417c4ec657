#pragma once

#include <vector>

#include "libsample/profile/profile.h"
#include "opfleet/server/fleet.h"

namespace opsample {

// What a host has pushed of one run, under one set of labels.
struct FleetRun {
  FleetId id{};
  FleetId sender{};
  FleetId labels_id{};
  Origin origin{};
  RunRow row{};  // its times are those of the batches that have not expired
  WallTime first_start{};
  WallTime pushed{};
  std::vector<FleetId> events{};
  std::int64_t accounted = 0;
  std::int64_t lost = 0;
};

// The oldest first.
std::vector<FleetRun> read_fleet_runs(Fleet& fleet, WallTime horizon);

}  // namespace opsample
