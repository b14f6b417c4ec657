#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "daemon/bpf/kernel/shared_operations.h"

namespace opsample {

// What the numbers of system calls and errors mean on one architecture, with its 32-bit programs.
class CallTable {
 public:
  // `machine` is as `uname -m` gives it: x86_64 or aarch64.
  explicit CallTable(std::string_view machine);

  // These take the numbers of shared_operations.h.
  std::string name_of(std::size_t call) const;
  __u16 traits_of(std::size_t call) const;
  // Empty for success.
  std::string outcome_of(std::size_t error) const;

 private:
  std::vector<std::string_view> calls_;
  std::vector<std::string_view> errors_;
};

}  // namespace opsample
