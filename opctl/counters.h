#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libsample/base/file.h"
#include "libsample/events/event.h"

namespace opsample {

// A thread on any CPU, or a CPU with every thread.
struct CountedPlace {
  std::optional<Tid> thread{};
  Cpu cpu{-1};
};

struct CountingOptions {
  bool follows_threads = false;
  bool follows_children = false;
  bool starts_at_exec = false;
  bool by_place = false;
};

struct Count {
  const Event* event = nullptr;
  std::optional<int> place{};  // the CPU or the thread, if they are told apart
  std::string problem{};       // why there is no value
  double value = 0;            // scaled up for the time in which the counter was another event's
  double running_share = 1;
};

// Open events that count, and don't sample.
class Counters {
 public:
  // An event that this machine lacks gets a problem in place of a count. Throws if none can be
  // counted. Without permission for the kernel, the events lose their `kernel`.
  Counters(std::vector<Event>& events, const std::vector<CountedPlace>& places,
           CountingOptions options);

  // What has been counted since the last call.
  std::vector<Count> take();

 private:
  struct Reading {
    std::uint64_t value = 0;
    std::uint64_t enabled = 0;
    std::uint64_t running = 0;
  };
  // One event in one place. A thread on a hybrid machine needs a descriptor for each kind of core.
  struct Counter {
    CountedPlace place;
    std::vector<Fd> parts{};
    Reading last{};
  };
  struct Opened {
    Event* event;
    std::vector<Counter> counters{};
    std::string problem{};
  };

  // 0, or the errno of the refusal.
  int open(Opened& opened, const std::vector<CountedPlace>& places) const;
  static Reading take(Counter& counter);

  CountingOptions options_;
  std::vector<Opened> opened_;
};

}  // namespace opsample
