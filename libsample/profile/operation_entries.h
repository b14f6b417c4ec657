#pragma once

#include <absl/container/flat_hash_map.h>

#include "libsample/profile/profile.h"
#include "libsample/store/session_reader.h"

namespace opsample {

// Makes a profile's entries from one session's rows of operations. Those that differ only in what
// the profile doesn't tell apart are one.
class OperationEntries {
 public:
  OperationEntries(const SessionReader& session, Profile& profile);

  // `entry` has all but its cost and its operation.
  void add(const OperationRow& row, Entry entry);

 private:
  using Key = std::tuple<const Task*, std::uint32_t, EventId, std::string_view, std::string_view,
                         TargetId, std::string_view, int>;

  Profile& profile_;
  absl::flat_hash_map<TargetId, const TargetRow*> targets_;
  absl::flat_hash_map<Key, std::pair<std::size_t, Operation*>> made_;
};

}  // namespace opsample
