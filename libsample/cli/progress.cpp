#include "libsample/cli/progress.h"

#include <cerrno>
#include <cmath>
#include <condition_variable>
#include <functional>

#include "libsample/base/format.h"
#include "libsample/base/types.h"
#include "libsample/cli/console.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

const MonotonicTime kProgramStart = monotonic_now();

}  // namespace

Progress::Progress(std::string task) : task_(std::move(task)) {
  if (can_show_progress()) thread_ = std::jthread(std::bind_front(&Progress::show_until, this));
}

void Progress::go_on_to(std::string task) {
  const std::lock_guard lock(mutex_);
  task_ = std::move(task);
}

void Progress::show_until(const std::stop_token& stop) {
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex_);
  bool has_shown = false;
  for (MonotonicTime next = std::max(kProgramStart + 1s, monotonic_now() + 50ms);
       !stopped.wait_until(lock, stop, next, [&] { return stop.stop_requested(); });
       next = monotonic_now() + 500ms) {
    show_progress(fmt::format("{}: {} ({:.0f} s)", program_invocation_short_name, task_,
                              std::floor(in_seconds(monotonic_now() - kProgramStart))));
    has_shown = true;
  }
  if (has_shown) show_progress("");
}

}  // namespace opsample
