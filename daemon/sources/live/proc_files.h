#pragma once

// Small readers of /proc. A task that has gone gives an empty result, never an error. Those that
// read about one task throw for a passing fault.

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/sources/records.h"

namespace opsample {

std::string task_path(Tid tid, std::string_view file);
std::string read_task_file(Tid tid, std::string_view file);

std::vector<Pid> all_processes();
std::vector<Tid> threads_of(Pid pid);  // in ascending order
std::optional<Pid> process_of(Tid tid);
std::string cgroup_of(Tid tid);
std::string read_memory(Tid tid, Range<RuntimeAddress> range);

struct MapsLine {
  Range<RuntimeAddress> range;
  FileOffset offset{};
  bool is_code = false;
  MappedFile file{};
};

std::vector<MapsLine> parse_maps(std::string_view text);

bool is_in_pid_namespace();
// As `uname -m`.
std::string this_machine();

}  // namespace opsample
