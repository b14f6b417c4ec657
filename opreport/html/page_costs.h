#pragma once

#include "opreport/html/page.h"
#include "opreport/html/page_calls.h"
#include "opreport/text/time_axis.h"

namespace opsample {

// The processes of one name: a compiler's are many and brief.
struct PageProcess {
  std::string name;
  std::uint64_t count = 1;
  Pid pid{};  // if there is just one
};

// Or the threads of a process that have no track each.
struct PageThread {
  std::string name;
  PageIndex process = 0;
  Pid pid{};
  Tid tid{};
};

// A thread's costs of one event in one state, on one side.
struct PageTrack {
  PageIndex thread;
  std::size_t event;
  ThreadState state;
  bool is_old;
  std::uint64_t period;
};

// The next entries are those of one track in one bucket of time.
struct PageGroup {
  PageIndex bucket;
  PageIndex track;
  std::uint32_t entries;
};

// In forms that compress well.
struct PageEntry {
  PageIndex node_step;  // from the group's entry before
  std::uint32_t climb;
  std::uint64_t periods;  // of the track; with the remainder, the weight
  std::uint64_t remainder;
};

// Who spent how much in which stack, and when.
struct PageCosts {
  Interval time;
  Axis axis;
  std::vector<PageThread> threads{};
  std::vector<PageProcess> processes{};
  std::vector<PageTrack> tracks{};
  std::vector<PageGroup> groups{};
  std::vector<PageEntry> entries{};
  std::vector<std::string> left_out{};
};

PageCosts make_page_costs(const PageSubject& subject, const PageCalls& calls);

}  // namespace opsample
