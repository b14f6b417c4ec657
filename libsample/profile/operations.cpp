#include "libsample/profile/operations.h"

#include <algorithm>

#include <absl/container/flat_hash_map.h>

namespace opsample {

bool has_syscalls(const Profile& profile) {
  return std::ranges::any_of(
      profile.columns, [](const Column& event) { return event.row.kind == EventKind::kSyscalls; });
}

bool is_write(const Operation& request) {
  return request.name != "read" && request.name != "discard";
}

void OperationSummary::add(const Entry& entry) {
  const Operation& operation = *entry.operation;
  const OperationSums more{entry.cost.samples, operation.bytes, Nanoseconds(entry.cost.weight),
                           operation.longest};
  sums_ += more;
  if (more.calls == 0) return;
  buckets_[operation.bucket] += more;
  if (operation.outcome == kUnfinished) {
    unfinished_ += more.calls;
  } else if (!operation.outcome.empty()) {
    errors_[operation.outcome] += more.calls;
  }
}

std::uint64_t OperationSummary::errors() const {
  std::uint64_t all = 0;
  for (const auto& [name, calls] : errors_) all += calls;
  return all;
}

std::vector<std::pair<std::string_view, std::uint64_t>> OperationSummary::errors_by_name() const {
  std::vector<std::pair<std::string_view, std::uint64_t>> ranked(errors_.begin(), errors_.end());
  std::ranges::stable_sort(ranked, std::greater{}, [](const auto& error) { return error.second; });
  return ranked;
}

Nanoseconds OperationSummary::percentile(int percent) const {
  const std::uint64_t rank = (sums_.calls * static_cast<std::uint64_t>(percent) + 99) / 100;
  if (rank == sums_.calls) return sums_.longest;
  std::uint64_t passed = 0;
  for (const auto& [bucket, sums] : buckets_) {
    passed += sums.calls;
    if (passed >= rank) return sums.total / static_cast<std::int64_t>(sums.calls);
  }
  return {};
}

std::map<Nanoseconds, std::uint64_t> OperationSummary::histogram() const {
  constexpr int kHighestPower = 61;
  std::map<Nanoseconds, std::uint64_t> powers;
  for (const auto& [bucket, sums] : buckets_)
    powers[Nanoseconds(std::int64_t{1} << std::clamp(bucket / 4, 0, kHighestPower))] += sums.calls;
  return powers;
}

std::vector<OperationGroup> group_operations(const Profile& profile, const Grouping& grouping) {
  absl::flat_hash_map<RowKey, std::size_t> indices;
  std::vector<OperationGroup> groups;
  for (const Entry& entry : profile.entries) {
    const auto [known, is_new] = indices.try_emplace(group_of(entry, grouping), groups.size());
    if (is_new) groups.push_back({known->first});
    groups[known->second].summary.add(entry);
  }
  std::ranges::stable_sort(groups, std::greater{},
                           [](const OperationGroup& group) { return group.summary.sums().total; });
  return groups;
}

}  // namespace opsample
