#include "libsample/cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "libsample/base/file.h"
#include "libsample/base/format.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

bool is_capable_terminal(int fd) {
  return ::isatty(fd) != 0 && environment("TERM").value_or("dumb") != "dumb";
}

}  // namespace

void print(std::string_view results) { write_all(STDOUT_FILENO, results, "the output"); }

void notice(std::string_view text) {
  show_progress("");
  std::fputs(fmt::format("{}: {}\n", program_invocation_short_name, printable(text)).c_str(),
             stderr);
}

void notices(const std::vector<std::string>& texts) {
  for (const std::string& text : texts) notice(text);
}

bool wants_colour() { return is_capable_terminal(STDOUT_FILENO) && !environment("NO_COLOR"); }

std::size_t output_width() {
  winsize size{};
  return ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 100;
}

bool can_show_progress() {
  return is_capable_terminal(STDERR_FILENO) && ::tcgetpgrp(STDERR_FILENO) == ::getpgrp();
}

void show_progress(std::string_view text) {
  if (!can_show_progress()) return;
  // Without wrapping: only the last row could be taken back.
  std::fputs(text.empty() ? "\r\x1b[K"
                          : fmt::format("\r\x1b[?7l{}\x1b[K\x1b[?7h", printable(text)).c_str(),
             stderr);
}

}  // namespace opsample
