#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>

namespace opsample {

// The socket of the daemon that records in a folder. It is the same after a restart, so that a
// service finds the next daemon too.
std::string heap_socket_of(const std::string& session_folder);

// The value of heap::kVariable.
std::string heap_address(uid_t daemons_user, std::uint64_t distance, const std::string& socket);

}  // namespace opsample
