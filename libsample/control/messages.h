#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "libsample/base/types.h"

namespace opsample {

inline constexpr std::size_t kLargestMessage = 1 << 20;
inline constexpr const char* kControlSocket = "control.sock";

enum class Action { kLaunch, kStart, kStop, kDump, kReset, kSave, kStatus, kShutdown };

// The first message to a new daemon: what to record, and where.
struct Launch {
  std::string directory{};
  std::string settings{};  // as Settings::to_text gives them
  std::string target{};    // what is profiled, in words
  bool sample_at_once = true;
  bool background = false;     // outlive the program that launched it
  bool keep_previous = false;  // first move what is stored to the session `previous`
  Pid command{};               // a held child: follow it and its descendants from its exec
  bool per_task = false;       // even where per-CPU events are allowed
  std::string heap_socket{};   // empty for the folder's own
  std::string import_file{};   // a perf.data file to read in place of sampling
  std::vector<std::string> image_folders{};  // where else its programs may be
};

struct Request {
  Action action = Action::kStatus;
  Launch launch{};
  std::string name{};  // to save under
  // At shutdown, the CPU time that the kernel charged to the command.
  Nanoseconds command_user_time{};
  Nanoseconds command_system_time{};
};

struct EventStatus {
  std::string name;
  std::uint64_t period = 0;
  std::uint64_t frequency = 0;
  bool kernel = true;
  bool user = true;
  bool is_of_waits = false;
  bool is_of_heap = false;
  bool is_of_operations = false;
};

struct HeapStatus {
  std::string address{};  // for the processes' environment; empty without --heap
  std::uint64_t processes = 0;
  std::uint64_t samples = 0;
};

// Who unwound the samples' user stacks.
struct UnwinderShares {
  std::uint64_t kernel = 0;
  std::uint64_t daemon = 0;
  std::uint64_t shed = 0;
  // Those that --unwind=both compared are among the kernel's.
  std::uint64_t compared = 0;
  std::uint64_t differing = 0;
};

// Counts are of this daemon's work since it started or was reset.
struct Status {
  Pid pid{};
  bool sampling = false;
  std::string settings;
  std::vector<EventStatus> events;
  std::uint64_t cpus = 0;
  std::uint64_t samples = 0;
  std::uint64_t idle = 0;
  std::uint64_t lost = 0;
  Nanoseconds uptime{};
  Nanoseconds cpu_time{};
  std::uint64_t resident_bytes = 0;
  std::string store_error{};  // why the last write to the session failed; empty if it didn't
  std::uint64_t unanswered_files = 0;  // how many reads a file system has left waiting
  bool has_own_code = false;           // some of the sampled code did not come with the system
  UnwinderShares unwound{};
  std::string why_no_bpf{};  // empty if it is in use, or was not wanted
  HeapStatus heap{};
};

struct Reply {
  std::string error{};  // empty on success
  std::vector<std::string> notices{};
  Status status{};
  bool saved = false;           // false if there was nothing to save
  bool is_restriction = false;  // the error is a Restricted
};

// Decoding throws if the bytes are garbled or come from another release.
std::string encode(const Request& request);
std::string encode(const Reply& reply);
Request decode_request(const std::string& bytes);
Reply decode_reply(const std::string& bytes);

}  // namespace opsample
