#pragma once

#include <optional>
#include <vector>

#include "daemon/sources/records.h"

namespace opsample {

// Where a source puts its records, in any order.
class RecordSink {
 public:
  virtual ~RecordSink() = default;
  virtual void add(Record record) = 0;
};

// A run and its events, without their ids and times.
struct RunDescription {
  RunRow run;
  std::vector<EventRow> events;
};

// What a source knows of its system that its records don't say.
struct TrackingRules {
  // Keep only this process, from its next exec, and its descendants.
  std::optional<Pid> tree_root{};
  // The kernel's idle loop, sorted. Without it, all that pid 0 does counts as idle.
  std::vector<Range<RuntimeAddress>> idle_code{};
  // Inside a pid namespace, every task outside it shows as pid 0.
  bool in_pid_namespace = false;
};

}  // namespace opsample
