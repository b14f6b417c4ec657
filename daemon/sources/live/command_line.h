#pragma once

#include <vector>

#include "daemon/sources/records.h"

namespace opsample {

// Reads the arguments of the program that a process was running at `since`. It is work for an
// opener, and throws to be tried again: just after an exec, the kernel has yet to put them in
// place.
class CommandLineReader {
 public:
  CommandLineReader(Pid pid, Tid tid, MonotonicTime since) : pid_(pid), tid_(tid), since_(since) {}

  // One record, or none if the process has gone.
  std::vector<Record> operator()();

 private:
  Pid pid_;
  Tid tid_;
  MonotonicTime since_;
  int empty_readings_ = 0;
};

}  // namespace opsample
