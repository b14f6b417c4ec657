#pragma once

#include <cerrno>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

#include "libsample/base/format.h"

namespace opsample {

// A failure that is shown to the user as it is: its text names the cause and the cure.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// A wrong command line.
class UsageError : public Error {
 public:
  using Error::Error;
};

// The reader of the output has seen enough, which is not worth a word.
class ClosedPipe : public Error {
 public:
  using Error::Error;
};

// The machine doesn't permit it, or lacks the means. Nothing is wrong with the program.
class Restricted : public Error {
 public:
  using Error::Error;
};

inline std::string errno_text(int code) {
  // Whatever ran into this limit, the cure is the same.
  return std::generic_category().message(code) +
         (code == EMFILE ? "; raise the hard limit on open files (`ulimit -Hn`)" : "");
}

// The failure of the system call that has just returned.
template <class... Args>
Error errno_error(fmt::format_string<Args...> format, Args&&... args) {
  const int code = errno;
  return Error("{}: {}", fmt::format(format, std::forward<Args>(args)...), errno_text(code));
}

}  // namespace opsample
