#pragma once

#include <vector>

#include <absl/container/flat_hash_map.h>

#include "daemon/sources/import/perf_events.h"

namespace opsample {

// With `perf record -e '{a,b}:S'` only the group's leader takes samples, and each of them carries
// the running counts of all members. What a member counted since the sample before is charged to
// the sampled place, as perf does.
class GroupReads {
 public:
  explicit GroupReads(const PerfEvents& events) : events_(events) {}

  // A sample for each member that has counted anything.
  std::vector<Sample> samples_of(const Sample& sample, std::string_view counts,
                                 const perf_event_attr& leader);

 private:
  const PerfEvents& events_;
  absl::flat_hash_map<std::pair<std::uint64_t, Tid>, std::uint64_t> last_counts_;
};

}  // namespace opsample
