#include "libsample/record/source_keeper.h"

#include <unistd.h>

#include <filesystem>
#include <thread>

#include "libsample/base/child.h"
#include "libsample/control/installed_programs.h"

namespace opsample {

void keep_sources_of(const std::string& session_file, Nanoseconds patience) {
  const auto program = find_sibling("oparchive");
  if (!program) return;
  Child keeper({*program, "--keep-sources", std::filesystem::absolute(session_file)}, [] {
    // Nothing may wait for its output, and Ctrl-C at the next prompt is not meant for it.
    ::setsid();
    const Fd null = open_at(AT_FDCWD, "/dev/null", O_RDWR);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
      ::dup2(null.get(), stream);
  });
  keeper.start();
  const MonotonicTime began = monotonic_now();
  while (!keeper.try_wait()) {
    if (monotonic_now() - began > patience) return keeper.detach();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace opsample
