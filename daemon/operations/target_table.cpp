#include "daemon/operations/target_table.h"

#include "daemon/bpf/kernel/shared_operations.h"
#include "daemon/bpf/target_names.h"
#include "libsample/base/format.h"

namespace opsample {

void TargetTable::add(const TargetNamed& named) {
  auto& targets = kinds_[kind_of_target(named.key)].targets;
  if (targets.size() < kMostOfAKind) targets.try_emplace(named.key, Target{named.name});
}

TargetId TargetTable::id_of(TargetKey key) {
  if (key == TargetKey{}) return {};
  const TargetKind which = kind_of_target(key);
  Kind& kind = kinds_[which];
  if (!kind.targets.contains(key)) {
    const auto& earlier = earlier_[which].targets;
    if (const auto known = earlier.find(key); known != earlier.end())
      add({key, known->second.name});
    if (raw(key) == bpf::kMetadataTarget) kind.targets[key] = {"[metadata]"};
  }
  const auto found = kind.targets.find(key);
  if (found == kind.targets.end() && kind.targets.size() < kMostOfAKind) return {};
  Target& target = found != kind.targets.end() ? found->second : kind.others;
  if (target.id != TargetId{}) return target.id;
  if (&target == &kind.others) target.name = fmt::format("[other {}s]", to_text(which));
  return target.id = counter_.add_target(which, target.name);
}

void TargetTable::begin_run() { earlier_ = std::exchange(kinds_, {}); }

}  // namespace opsample
