#pragma once

#include <linux/perf_event.h>

#include <optional>
#include <string_view>

#include "daemon/sources/records.h"
#include "libsample/base/byte_reader.h"

namespace opsample {

// The parts of a sample that only perf's own recordings have. The views point into the record.
struct SampleExtras {
  std::string_view group_counts;
  std::string_view raw_data;
  std::optional<std::uint64_t> deferred_cookie;  // its user stack comes in a later record
  bool has_no_time = false;                      // perf made it up after the recording
};

// Some kernels (6.1.176 is one) mark a mapping record as holding a build ID whenever any event on
// the machine has asked for those, although it holds the device and inode as usual.
enum class BuildIdFlag {
  kIgnored,  // build IDs were not asked for
  kChecked,  // they were not, but perf may have added some afterwards
  kTrusted,
};

// Reads a count and that many entries. Returns the cookie of a user stack that is still to come.
std::optional<std::uint64_t> read_call_chain(ByteReader& reader, std::size_t longest,
                                             CapturedStack& stack);

// Turns the kernel's records of one event into plain ones. perf_event_open(2) has the layouts.
class PerfDecoder {
 public:
  // `cpu` is for records that don't name theirs.
  PerfDecoder(const perf_event_attr& attr, EventIndex event, Cpu cpu)
      : attr_(attr), event_(event), cpu_(cpu) {}

  const perf_event_attr& attr() const { return attr_; }
  EventIndex event() const { return event_; }
  // perf leaves precise_ip set when it falls back to a timer, where that means nothing.
  bool is_precise() const {
    return attr_.precise_ip != 0 && attr_.type != PERF_TYPE_SOFTWARE &&
           attr_.type != PERF_TYPE_TRACEPOINT && attr_.type != PERF_TYPE_BREAKPOINT;
  }

  void set_event(EventIndex event) { event_ = event; }
  void set_build_id_flag(BuildIdFlag meaning) { build_id_flag_ = meaning; }

  // The event's samples are wake-ups, whose raw data has the woken thread at this offset.
  void expect_wakings(std::size_t offset) { woken_at_ = offset; }

  // Takes a record with its header. Nothing for a kind that is of no use here; throws if the
  // record is malformed. Mappings come without their image.
  std::optional<Record> decode(std::string_view bytes, SampleExtras* extras = nullptr) const;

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
  Record decode_sample(const perf_event_header& header, std::string_view body,
                       SampleExtras& extras) const;
  // Removes the trailer from `body`.
  Trailer take_trailer(std::string_view& body) const;

  perf_event_attr attr_;
  EventIndex event_;
  Cpu cpu_;
  std::optional<std::size_t> woken_at_;
  BuildIdFlag build_id_flag_ = BuildIdFlag::kIgnored;
};

}  // namespace opsample
