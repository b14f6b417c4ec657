#pragma once

#include "daemon/sources/record_sink.h"
#include "libsample/control/heap_protocol.h"

namespace opsample {

// Turns one process's ring into records. The process can write anything there at any moment, so
// each part is copied before it is checked. Its messages can only be charged to that process.
class HeapRingReader {
 public:
  HeapRingReader(heap::Ring& ring, HeapId heap, Pid pid) : ring_(ring), heap_(heap), pid_(pid) {}

  // Reads all that is there. No record is earlier than `earliest`. Each takes its size from
  // `budget`, and those that don't fit are lost.
  void read(MonotonicTime earliest, std::size_t& budget, RecordSink& sink);
  std::size_t unread_bytes() const { return ring_.head - tail_; }
  // The ring has broken the protocol, and is read no further.
  bool is_garbled() const { return is_garbled_; }
  MonotonicTime last_time() const { return last_time_; }

 private:
  // Each returns false if the message is impossible.
  bool read_message(heap::Prefix::Kind kind, std::string_view bytes, std::size_t& budget,
                    RecordSink& sink);
  bool read_allocation(std::string_view bytes, RecordSink& sink);
  MonotonicTime plausible(std::int64_t time);

  heap::Ring& ring_;
  HeapId heap_;
  Pid pid_;
  std::uint64_t tail_ = 0;
  std::uint64_t lost_allocations_ = 0;
  std::uint64_t lost_frees_ = 0;
  HeapLost lost_{};  // in the reading in hand
  MonotonicTime last_time_{};
  MonotonicTime now_{};
  bool has_begun_ = false;
  bool is_garbled_ = false;
};

}  // namespace opsample
