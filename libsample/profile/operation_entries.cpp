#include "libsample/profile/operation_entries.h"

namespace opsample {

OperationEntries::OperationEntries(const SessionReader& session, Profile& profile)
    : profile_(profile) {
  session.for_each<TargetRow>(
      [&](const TargetRow& row) { targets_[row.id] = &profile.targets.emplace_back(row); });
}

void OperationEntries::add(const OperationRow& row, Entry entry) {
  const OperationKey& key = row.key;
  const OperationSums& sums = row.cost.sums;
  const auto key_with = [&](const auto& names) {
    return Key(entry.task, entry.slice, key.event, names.name, names.device, key.target,
               names.outcome, key.bucket);
  };
  auto found = made_.find(key_with(key));
  if (found == made_.end()) {
    Operation& operation = profile_.operations.emplace_back(
        Operation{key.name, key.device, targets_[key.target], key.outcome, key.bucket});
    entry.operation = &operation;
    found = made_.try_emplace(key_with(operation), profile_.entries.size(), &operation).first;
    profile_.entries.push_back(entry);
  }
  Entry& sum = profile_.entries[found->second.first];
  Operation& operation = *found->second.second;
  sum.cost += {sums.calls, static_cast<std::uint64_t>(sums.total.count())};
  operation.bytes += sums.bytes;
  if (sums.longest <= operation.longest) return;
  operation.longest = sums.longest;
  sum.site = entry.site;
  sum.callers = entry.callers;
}

}  // namespace opsample
