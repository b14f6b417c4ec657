#pragma once

#include <optional>
#include <string>
#include <vector>

#include "libsample/base/identity.h"
#include "libsample/control/messages.h"

namespace opsample {

// What makes a command and its children report their allocations.
class HeapPreload {
 public:
  // Tells the user if the library can have no effect on the command itself. Throws if it is
  // missing, or can't be loaded. `user` is who the command will run as, if not this process's user.
  HeapPreload(const std::vector<std::string>& command, std::uint64_t distance,
              std::optional<Identity> user);

  // For the daemon to listen at.
  const std::string& socket() const { return socket_; }
  // In the command's process, before its exec.
  void set_variables() const;

 private:
  std::string socket_;
  std::string address_;
  std::string libraries_;  // empty if the command must not get any
};

// The variables with which a process that the profiler didn't start reports to this daemon.
std::string heap_variables(const Status& daemon);
std::string how_to_report_heap(const Status& daemon);

}  // namespace opsample
