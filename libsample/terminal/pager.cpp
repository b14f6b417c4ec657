#include "libsample/terminal/pager.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include "libsample/base/child.h"
#include "libsample/base/signals.h"
#include "libsample/base/text.h"

namespace opsample {

bool leads_the_terminal() { return ::tcgetpgrp(STDOUT_FILENO) == ::getpid(); }

bool show_in_pager(std::string_view text) {
  constexpr int kCannotRun = 126;  // the shell's statuses
  constexpr int kNotFound = 127;
  const char* chosen = std::getenv("PAGER");
  if (chosen != nullptr ? trim(chosen).empty() : !find_program("less")) return false;
  // A file and not a pipe, so that a pager that is left early breaks nothing.
  const Fd input(::memfd_create("report", MFD_CLOEXEC));
  if (!input) return false;
  write_all(input.get(), text, "the pager's input");
  ::lseek(input.get(), 0, SEEK_SET);
  // Without R, less spells out the colours. X leaves the report on the screen.
  const std::string options = "LESS=-R " + environment("LESS").value_or("-FX");
  const SignalQueue left_to_the_pager{SIGINT, SIGQUIT};
  Child pager({"env", options, "sh", "-c", chosen != nullptr ? chosen : "less"},
              [&] { ::dup2(input.get(), STDIN_FILENO); });
  const bool has_started = pager.start() == 0;
  const int status = pager.wait().status;
  return has_started && status != kCannotRun && status != kNotFound;
}

}  // namespace opsample
