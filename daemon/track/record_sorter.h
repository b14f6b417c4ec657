#pragma once

#include <algorithm>
#include <vector>

#include "daemon/sources/records.h"

namespace opsample {

// Merges the records of many rings by time. Those with the same time keep their order, except that
// what describes a process comes before what the process does.
class RecordSorter {
 public:
  void add(Record record) { held_.push_back(std::move(record)); }
  std::size_t size() const { return held_.size(); }

  // Passes on the records up to `horizon`, and holds the others. If `consume` returns false, that
  // record and the later ones are held as well, and the result is false.
  template <class Consume>
  bool release(MonotonicTime horizon, Consume&& consume) {
    order_.clear();
    for (std::size_t i = 0; i < held_.size(); ++i) {
      if (held_[i].time <= horizon) order_.emplace_back(key_of(held_[i]), i);
    }
    // A merge sort: the input is a few runs that are in order already.
    std::ranges::stable_sort(order_, {}, &Entry::first);
    const auto refused = std::ranges::find_if_not(
        order_, [&](const Entry& entry) { return consume(held_[entry.second]); });
    std::vector<Record> rest;
    for (auto entry = refused; entry != order_.end(); ++entry)
      rest.push_back(std::move(held_[entry->second]));
    std::erase_if(held_, [&](const Record& record) { return record.time <= horizon; });
    held_.insert(held_.begin(), std::move_iterator(rest.begin()), std::move_iterator(rest.end()));
    return rest.empty();
  }

  // Copies the held stacks out of the rings. Returns about how much memory all that is held takes.
  std::size_t keep_stacks() {
    std::size_t bytes = held_.size() * sizeof(Record);
    for (Record& record : held_) {
      const Sample* sample = record.sample();
      if (sample == nullptr || !sample->stack) continue;
      sample->stack->keep();
      bytes += sample->stack->bytes();
    }
    return bytes;
  }

 private:
  using Entry = std::pair<std::uint64_t, std::size_t>;

  // The time, and below it one bit for the kind.
  static std::uint64_t key_of(const Record& record) {
    const auto& body = record.body;
    const bool describes =
        std::holds_alternative<Mapped>(body) || std::holds_alternative<Renamed>(body) ||
        std::holds_alternative<Forked>(body) || std::holds_alternative<Found>(body);
    const auto time = static_cast<std::uint64_t>(
        std::max(record.time, MonotonicTime{}).time_since_epoch().count());
    return 2 * time + (describes ? 0 : 1);
  }

  std::vector<Record> held_;
  std::vector<Entry> order_;
};

}  // namespace opsample
