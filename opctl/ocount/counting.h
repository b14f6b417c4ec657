#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "libsample/control/settings.h"
#include "opctl/ocount/count_table.h"

namespace opsample {

// What ocount is asked to do.
struct Counting {
  std::vector<Event> events;
  const TopDownModel* topdown = nullptr;
  Settings targets{};  // its pids, tids and cpus
  bool system_wide = false;
  std::vector<std::string> command{};  // beside another target, it only sets the time
  bool with_children = true;
  bool by_place = false;
  std::optional<Nanoseconds> duration{};
  std::optional<Nanoseconds> interval{};
  std::optional<std::uint64_t> most_intervals{};
  std::uint64_t repeats = 1;

  bool counts_cpus() const { return system_wide || !targets.cpus.empty(); }
  bool counts_command() const {
    return !counts_cpus() && targets.pids.empty() && targets.tids.empty();
  }
};

// Calls `show` for each interval, or else once. Returns the command's status.
int count_events(Counting& counting, const std::function<void(const CountTable&)>& show);

}  // namespace opsample
