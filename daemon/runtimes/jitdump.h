#pragma once

// Reads the file in which a JIT compiler tells of its code. The format is that of perf's
// jitdump-specification.txt, with the additions that docs/languages.md describes. Any user can
// write one.

#include <optional>
#include <vector>

#include "daemon/images/image.h"
#include "daemon/runtimes/v8_positions.h"

namespace opsample {

// Where the records of one piece of code begin in the file.
struct JitEntry {
  std::uint64_t load = 0;
  std::uint64_t lines = 0;  // 0 if it has none
};

struct JitEvent {
  MonotonicTime time{};
  Range<RuntimeAddress> range{};  // where the code is from then on; empty if it has been freed
  std::optional<RuntimeAddress> moved_from{};
  JitEntry entry{};  // of new code
  // The JVM reports code a moment after it has begun to run, or has been freed.
  bool may_be_late = false;
};

// Goes through a file once, as it grows, and keeps neither names nor code.
class JitdumpScanner {
 public:
  static constexpr std::size_t kMostEvents = 100'000;

  struct Reading {
    std::vector<JitEvent> events{};
    bool has_more = false;
  };

  explicit JitdumpScanner(V8Positions::Budget budget) : positions_(std::move(budget)) {}

  // The events of the whole records that are new. It stops for good at one that makes no sense.
  Reading read_on(const Fd& file);
  // Nothing if the file no longer has the code that it had there. Any thread may call it.
  std::optional<DescribedCode> read_code(const Fd& file, JitEntry entry,
                                         Range<RuntimeAddress> range) const;

 private:
  std::uint64_t next_ = 0;
  bool is_broken_ = false;
  std::uint64_t lines_ = 0;  // the last record of lines, and the code that it is for
  RuntimeAddress lines_for_{};
  V8Positions positions_;
};

}  // namespace opsample
