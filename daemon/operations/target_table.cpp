#include "daemon/operations/target_table.h"

#include <algorithm>

#include "daemon/bpf/target_names.h"
#include "libsample/base/format.h"

namespace opsample {

void TargetTable::add(const TargetNamed& named) {
  constexpr std::size_t kMostNames = 5 * kMostOfAKind;
  if (kinds_[kind_of_target(named.key)].ids.size() >= kMostOfAKind) return;
  if (names_.size() >= kMostNames) ask_for_names_again();
  names_.try_emplace(named.key, named.name);
}

TargetId TargetTable::id_of(TargetKey key) {
  if (key == TargetKey{}) return {};
  const TargetKind which = kind_of_target(key);
  Kind& kind = kinds_[which];
  if (const auto known = kind.ids.find(key); known != kind.ids.end()) return known->second;
  if (raw(key) == bpf::kMetadataTarget)
    return kind.ids[key] = counter_.add_target(which, "[metadata]");
  if (kind.ids.size() >= kMostOfAKind) {
    if (kind.others == TargetId{})
      kind.others = counter_.add_target(which, fmt::format("[other {}s]", to_text(which)));
    return kind.others;
  }
  for (const Names* names : {&names_, &earlier_names_}) {
    if (const auto name = names->find(key); name != names->end())
      return kind.ids[key] = counter_.add_target(which, name->second);
  }
  return {};
}

void TargetTable::begin_run() {
  kinds_.clear();
  ask_for_names_again();
}

void TargetTable::ask_for_names_again() {
  earlier_names_ = std::exchange(names_, {});
  std::ranges::fill(told_, bpf::KnownTarget{});
}

}  // namespace opsample
