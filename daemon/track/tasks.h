#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "daemon/sources/records.h"
#include "daemon/track/address_space.h"

namespace opsample {

// The row that stands for an object in the session. It lapses when another run begins.
template <class Id>
struct StoredAs {
  RunId run{};
  Id id{};
  std::shared_ptr<const Id> life{};  // the counter's weak_ptr to this expires with the object
};

// A process from its fork or exec to its exit or next exec.
struct Process {
  Pid pid{};
  std::string name{};
  ImagePtr application{};
  MonotonicTime began{};
  std::optional<Pid> parent{};
  // Shared with the children that it forks, which may be born before it has been read.
  std::shared_ptr<std::optional<std::string>> command =
      std::make_shared<std::optional<std::string>>();
  AddressSpace mappings{};
  ImagePtr jitdump{};  // in which it tells of the code that it generates
  std::set<Tid> threads{};
  bool is_idle = false;
  bool awaits_application = true;  // the first file that it maps is its executable
  bool lost_mappings = false;
  bool may_have_missed_exec = false;  // so its command line is in doubt
  bool has_new_mappings = true;       // whose unwind tables have not been asked for

  StoredAs<ProcessId> stored{};
  bool row_is_stale = false;
};

struct Thread {
  Tid tid{};
  std::shared_ptr<Process> process{};
  std::string name{};
  std::string cgroup{};
  CgroupId cgroup_id{};
  std::optional<MonotonicTime> exited{};

  StoredAs<ThreadId> stored{};
};

// A thread that stands for samples that belong to no known one.
inline Thread make_stand_in(Pid pid, const std::string& name, bool is_idle = false) {
  auto process = std::make_shared<Process>(Process{.pid = pid, .name = name, .is_idle = is_idle});
  return {.tid = main_thread_of(pid), .process = std::move(process), .name = name};
}

// An address as image and offset. It is valid until the next record is tracked.
struct CodeLocation {
  const Mapping* mapping = nullptr;
  FileOffset offset{};

  bool operator==(const CodeLocation&) const = default;
};

enum class UnwoundBy { kNobody, kDaemon, kKernel, kBothAlike, kBothUnlike };

// A sample's callers, the nearest first. Each place is inside the call, not after it.
struct CallChain {
  std::vector<CodeLocation> callers;
  StackEnding ending = StackEnding::kWhole;
  // Set if these are the callers of another address than the sampled one, which is charged instead.
  std::optional<CodeLocation> leaf{};
  UnwoundBy unwound_by = UnwoundBy::kNobody;
};

}  // namespace opsample
