#pragma once

#include <map>
#include <string>

#include <absl/container/flat_hash_map.h>

#include "daemon/count/sample_counter.h"

namespace opsample {

// The files, sockets and pipes of a run. Each kind has a bound of its own, so that a server's
// connections don't crowd out its files.
class TargetTable {
 public:
  static constexpr std::size_t kMostOfAKind = 10'000;

  explicit TargetTable(SampleCounter& counter) : counter_(counter) {}

  void add(const TargetNamed& named);
  // Makes its row at the first use. 0 if it is not known.
  TargetId id_of(TargetKey key);
  void begin_run();

 private:
  struct Target {
    std::string name;
    TargetId id{};
  };
  struct Kind {
    absl::flat_hash_map<TargetKey, Target> targets;
    Target others;
  };

  SampleCounter& counter_;
  std::map<TargetKind, Kind> kinds_;
  std::map<TargetKind, Kind> earlier_;  // a call may have begun in the run before
};

}  // namespace opsample
