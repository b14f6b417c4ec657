#pragma once

#include <deque>
#include <list>
#include <optional>
#include <set>

#include "daemon/sources/live/live_images.h"
#include "daemon/sources/live/process_scan.h"

namespace opsample {

// The kernel's records name a file only by its path and number, and say nothing of what ran before
// the recording. This queue holds each tracking record until openers have found out the rest, or
// are late. No later sample may be processed meanwhile, or it would miss the mapping.
class TrackingQueue {
 public:
  struct Options {
    bool reads_cgroups;  // where samples don't name theirs
    bool reads_command_lines;
  };

  TrackingQueue(LiveImages& images, Options options) : images_(images), options_(options) {}

  void add(Record record) { arrived_.push_back(std::move(record)); }
  // Tells of these running processes, or of all.
  void scan(const std::optional<std::vector<Pid>>& chosen);
  // Tells what the threads are doing; without any, all of the process's.
  void read_thread_states(Pid pid, std::vector<Tid> tids, std::uint32_t stack_bytes);

  // Passes on what is complete.
  void release(RecordSink& sink);
  // The time of the earliest record that may be yet to come.
  std::optional<MonotonicTime> waits_since() const;
  bool is_scanning() const;
  bool is_empty() const { return arrived_.empty() && held_.empty() && !is_scanning(); }

 private:
  struct Held {
    Record record;
    std::vector<ImageLookup> lookups{};        // one for each of its mappings
    std::vector<ScannedProcess::Code> code{};  // of a Found
  };
  struct Scan {
    Pid pid;
    MonotonicTime asked;
    Answer<std::optional<ScannedProcess>> answer;
    bool is_late = false;
  };
  struct Inquiry {
    Answer<std::vector<Record>> answer;
    // Later samples wait for it, and an answer that comes after them is of no use.
    std::optional<MonotonicTime> holds_from{};
  };

  void hold(Record record);
  void follow_exec(const Renamed& exec, MonotonicTime time);
  void read_command_line(Pid pid, Tid tid, MonotonicTime since);
  void begin_scan_round();
  Scan ask_to_scan(Pid pid);
  void take_scans();
  void add_found(Pid pid, ScannedProcess& process);
  void complete(Held& held);

  LiveImages& images_;
  Options options_;
  std::vector<Record> arrived_;  // since the last release, ring by ring
  std::deque<Held> held_;
  std::list<Scan> scans_;
  std::list<Inquiry> inquiries_;
  int scan_rounds_left_ = 0;
  std::set<Pid> scanned_;
};

}  // namespace opsample
