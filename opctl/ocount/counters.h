#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "libsample/base/file.h"
#include "libsample/events/cpus.h"
#include "libsample/events/event.h"
#include "libsample/events/negotiation.h"

namespace opsample {

// A thread on any CPU, or a CPU with every thread.
struct CountedPlace {
  std::optional<Tid> thread{};
  Cpu cpu = kAnyCpu;
};

struct CountingOptions {
  bool follows_threads = false;
  bool follows_children = false;
  bool starts_at_exec = false;
  bool by_place = false;
  std::vector<Cpu> cpus = online_cpus();  // that threads may run on
  const EventOpener* opener = &running_kernel();
};

struct Count {
  const Event* event = nullptr;
  std::optional<int> place{};  // the CPU or the thread, if they are told apart
  std::string problem{};       // why there is no value
  bool is_absent = false;      // the problem is that this machine lacks the event
  double value = 0;            // scaled up for the time in which the counter was another event's
  double running_share = 1;
  Nanoseconds running{};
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
  // A thread on a hybrid machine needs a descriptor for each kind of core, or even for each CPU.
  struct Part {
    Cpu opened_on;
    Cpu example;  // of the CPUs that it counts on
  };
  // One event in one place.
  struct Counter {
    CountedPlace place;
    std::vector<Fd> parts{};  // empty where the event doesn't exist
    Reading last{};
  };
  struct Opened {
    Event* event;
    std::vector<Counter> counters{};
    int refusal = 0;
    std::string problem{};
  };

  void open_group(std::span<Event> group, const std::vector<CountedPlace>& places);
  std::vector<Part> parts_of_a_thread(std::span<const Event> group) const;
  // `earlier` are the members of its group that come before it. Returns 0, or the errno of the
  // refusal.
  int open(Opened& opened, std::span<const Opened> earlier, const std::vector<CountedPlace>& places,
           const std::vector<Part>& thread_parts) const;
  Fd open_part(const Event& event, const EventCode& code, std::optional<Tid> thread, Cpu cpu,
               int leader) const;
  static Reading take(Counter& counter);

  CountingOptions options_;
  std::vector<Opened> opened_;
};

}  // namespace opsample
