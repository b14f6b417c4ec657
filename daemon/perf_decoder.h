#pragma once

#include <linux/perf_event.h>

#include <optional>
#include <string_view>

#include "daemon/records.h"

namespace opsample {

// Turns the kernel's records of one event into plain ones. perf_event_open(2) has the layouts.
class PerfDecoder {
 public:
  // `cpu` is for records that don't name theirs.
  PerfDecoder(const perf_event_attr& attr, EventIndex event, Cpu cpu)
      : attr_(attr), event_(event), cpu_(cpu) {}

  const perf_event_attr& attr() const { return attr_; }

  // The event's samples are wake-ups, whose raw data has the woken thread at this offset.
  void expect_wakings(std::size_t offset) { woken_at_ = offset; }

  // Takes a record with its header. Nothing for a kind that is of no use here; throws if the
  // record is malformed. Mappings come without their image.
  std::optional<Record> decode(std::string_view bytes) const;

  // The id of the event that wrote the record, if this event's layout has one.
  std::optional<std::uint64_t> event_id(std::string_view bytes) const;

 private:
  struct Trailer {
    Pid pid{-1};
    Tid tid{-1};
    MonotonicTime time{};
    Cpu cpu{};
    std::optional<std::uint64_t> id{};
  };

  bool has(std::uint64_t field) const { return (attr_.sample_type & field) != 0; }
  Record decode_sample(const perf_event_header& header, std::string_view body) const;
  // Removes the trailer from `body`.
  Trailer take_trailer(std::string_view& body) const;

  perf_event_attr attr_;
  EventIndex event_;
  Cpu cpu_;
  std::optional<std::size_t> woken_at_;
};

}  // namespace opsample
