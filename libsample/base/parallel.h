#pragma once

#include <cstddef>
#include <functional>

namespace opsample {

// Calls `job` for each index below `count`, lowest first, on up to eight threads. An exception
// from a job is thrown here.
void parallel_for(std::size_t count, const std::function<void(std::size_t)>& job);

}  // namespace opsample
