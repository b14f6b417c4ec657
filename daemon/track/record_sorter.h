#pragma once

#include <algorithm>
#include <vector>

#include "daemon/sources/records.h"

namespace opsample {

// Merges the records of many rings by time. Those with the same time keep their order.
class RecordSorter {
 public:
  void add(Record record) { held_.push_back(std::move(record)); }
  std::size_t size() const { return held_.size(); }

  // Passes on every record up to `horizon`, and holds the others.
  template <class Consume>
  void release(MonotonicTime horizon, Consume&& consume) {
    order_.clear();
    for (std::size_t i = 0; i < held_.size(); ++i) {
      if (held_[i].time <= horizon) order_.emplace_back(held_[i].time, i);
    }
    // A merge sort: the input is a few runs that are in order already.
    std::ranges::stable_sort(order_, {}, &Entry::first);
    for (const auto& [time, index] : order_) consume(held_[index]);
    std::erase_if(held_, [&](const Record& record) { return record.time <= horizon; });
  }

 private:
  using Entry = std::pair<MonotonicTime, std::size_t>;

  std::vector<Record> held_;
  std::vector<Entry> order_;
};

}  // namespace opsample
