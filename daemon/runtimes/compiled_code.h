#pragma once

// Tells from each process's jitdump which function a generated address was in at a sample's time.
//
// A runtime may hold its latest records back in a buffer: Node does, for as long as it compiles
// nothing more. So a sample is charged by what is known, and the times of each place's samples are
// kept. A record that comes late then corrects the places that it shows to have been other code.

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "daemon/images/openers.h"
#include "daemon/runtimes/jitdump.h"
#include "daemon/track/tasks.h"

namespace opsample {

class CompiledCode {
 public:
  // Of all processes, each of which may have a quarter. Past that, new code has no name.
  static constexpr std::size_t kMostFunctions = 1'000'000;

  // All that has been charged to one place belongs to another.
  struct Correction {
    Mapping from;
    FileOffset from_offset;
    Mapping to;
    FileOffset to_offset;
  };

  explicit CompiledCode(Openers& openers);

  // The time of the record that is being processed.
  void set_time(MonotonicTime now) { now_ = now; }

  // These two are for a process that has a jitdump. catch_up() may return a read of that file which
  // the sample should wait for. locate() turns an address in generated code into a function and an
  // offset, and returns any other place unchanged.
  std::optional<Question> catch_up(const Process& process);
  CodeLocation locate(const Process& process, CodeLocation place);

  std::vector<Correction> take_corrections() { return std::exchange(corrections_, {}); }

  // Asks for every file to be read to its end. Call is_up_to_date() until it returns true.
  void read_all();
  bool is_up_to_date();
  void tidy();

 private:
  struct SampleTimes {
    MonotonicTime first = MonotonicTime::max();
    MonotonicTime last{};

    void add(SampleTimes more) { *this = {std::min(first, more.first), std::max(last, more.last)}; }
  };
  struct SampledFunction {
    Mapping mapping;
    absl::flat_hash_map<FileOffset, SampleTimes> places{};
  };
  struct Function {
    Range<RuntimeAddress> range;
    Range<RuntimeAddress> loaded_at;  // it may have moved since
    JitEntry entry;
    std::unique_ptr<SampledFunction> sampled{};
  };
  // A sampled address that no jitdump record has covered yet.
  struct Stray {
    std::optional<SampleTimes> times{};
    bool was_corrected = false;  // so that place must not be used again
  };
  struct Dump {
    std::weak_ptr<const Image> image;
    std::shared_ptr<const Fd> handle;
    std::uint64_t device = 0;
    Mapping anonymous{};  // the process's generated code, in which a place's offset is its address

    std::shared_ptr<JitdumpScanner> scanner;
    std::optional<Answer<JitdumpScanner::Reading>> reading{};
    MonotonicTime asked{};  // the last reading began after this
    MonotonicTime grew{};
    MonotonicTime sampled{};
    bool is_due = false;
    bool has_had_last_reading = false;

    std::deque<JitEvent> events{};  // that are still to come
    std::map<RuntimeAddress, Function> functions{};
    std::map<RuntimeAddress, Stray> strays{};
  };
  using Functions = std::map<RuntimeAddress, Function>;

  Dump& dump_of(const Process& process);
  void begin_reading(Dump& dump);
  // Takes in a reading that has ended, and the events that have happened by now.
  void go_on(Dump& dump);
  void apply(Dump& dump, const JitEvent& event);
  void remove(Dump& dump, Functions::iterator function, const JitEvent& event);
  Stray& stray_at(Dump& dump, RuntimeAddress address);
  void adopt_strays(Dump& dump, Function& function, MonotonicTime since);
  static SampledFunction& sampled_part_of(const Dump& dump, Function& function);

  Openers& openers_;
  MonotonicTime now_{};
  std::map<const Fd*, Dump> dumps_;
  std::size_t functions_ = 0;
  std::size_t strays_ = 0;
  V8Positions::Budget bytes_of_positions_ = std::make_shared<std::atomic<std::size_t>>();
  Mapping ambiguous_;
  std::vector<Correction> corrections_;
};

}  // namespace opsample
