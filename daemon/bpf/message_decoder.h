#pragma once

#include <functional>
#include <string>

#include "daemon/bpf/kernel/shared.h"
#include "daemon/sources/perf/perf_decoder.h"

namespace opsample {

// Turns what the BPF programs send through one ring into plain records. A stack copy arrives as one
// message for each page and then the stack's own message, so pages are collected here until that
// comes. Pages that the kernel could not read are filled with zeros.
class MessageDecoder {
 public:
  using Consume = std::function<void(Record&&)>;

  // `event_of_waits` is given for a ring whose stacks are those of threads leaving the CPU.
  explicit MessageDecoder(std::optional<EventIndex> event_of_waits)
      : event_of_waits_(event_of_waits) {}

  // `carrier` is the sample that the kernel has put the message in.
  void decode(Sample&& carrier, std::string_view message, const Consume& consume);

  // Of the registers that come with a copy.
  static std::uint64_t stack_pointer_in(std::string_view registers);

 private:
  // The pages of a copy that have come so far.
  struct Region {
    std::uint64_t start = 0;
    std::string bytes{};
    bool has_holes = false;
  };

  void add_page(ByteReader message);
  void decode_stack(Sample&& sample, ByteReader message, const Consume& consume);
  void take_copy(CapturedStack& stack, const bpf::StackMessage& header, ByteReader& message);

  std::optional<EventIndex> event_of_waits_;
  std::uint32_t copy_ = 0;
  Region own_stack_;
  Region other_stack_;
};

// A burst as it stands at `now`. It is dated at the burst's start.
Record summed_waits(const bpf::BusyThread& thread, MonotonicTime now);

}  // namespace opsample
