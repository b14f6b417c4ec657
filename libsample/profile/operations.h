#pragma once

// System calls and disk requests, in a profile that was loaded with Detail::operations.

#include <map>
#include <string>
#include <vector>

#include "libsample/profile/table.h"

namespace opsample {

inline constexpr std::string_view kNoSyscalls =
    "the session has no system calls; record with `sudo operf --syscalls COMMAND` or `opctl "
    "--start --syscalls`";
inline constexpr std::string_view kNoDiskRequests =
    "the session has no disk requests; record with `sudo operf --io COMMAND` or `opctl --start "
    "--io`";

bool has_syscalls(const Profile& profile);
// Of a disk request. All but reads and discards do.
bool is_write(const Operation& request);

// What some operations add up to.
class OperationSummary {
 public:
  void add(const Entry& entry);

  const OperationSums& sums() const { return sums_; }
  Cost cost() const { return {sums_.calls, static_cast<std::uint64_t>(sums_.total.count())}; }
  std::uint64_t unfinished() const { return unfinished_; }
  std::uint64_t errors() const;
  // The most frequent first.
  std::vector<std::pair<std::string_view, std::uint64_t>> errors_by_name() const;

  // The mean of the bucket that holds that call, and so within a quarter of its true time.
  Nanoseconds percentile(int percent) const;
  // How many took at least each power of two, and less than the next.
  std::map<Nanoseconds, std::uint64_t> histogram() const;

 private:
  OperationSums sums_;
  std::uint64_t unfinished_ = 0;
  std::map<std::string_view, std::uint64_t> errors_;
  std::map<int, OperationSums> buckets_;
};

struct OperationGroup {
  RowKey key;
  OperationSummary summary{};
};

// Those that took longest in all come first.
std::vector<OperationGroup> group_operations(const Profile& profile, const Grouping& grouping);

}  // namespace opsample
