#pragma once

#include <functional>
#include <vector>

#include "daemon/bpf/programs.h"
#include "daemon/sources/records.h"

namespace opsample {

// The daemon's side of the programs that time waits: the bursts that they are adding up.
class KernelWaits {
 public:
  using Consume = std::function<void(Record&&)>;

  explicit KernelWaits(const BpfMaps& maps) : maps_(maps) {}

  void set_on(bool on);

  // Tells of the bursts that are going on. Call it before each reading of the rings.
  void read_bursts(const Consume& consume);
  // A burst's record is dated at the burst's start. This moves it forward to the previous reading,
  // since the waits before that have been reported. Other records are left alone.
  void date(Record& record) const;

 private:
  void take_bursts();

  BpfMaps maps_;
  std::vector<Record> bursts_;
  MonotonicTime read_{};
  MonotonicTime read_before_{};
};

}  // namespace opsample
