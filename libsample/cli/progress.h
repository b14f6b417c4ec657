#pragma once

#include <mutex>
#include <string>
#include <thread>

namespace opsample {

// While it lives, a terminal's last line says what the program is busy with. That begins a second
// after the program's start, so a quick one shows nothing. Print no results meanwhile.
class Progress {
 public:
  explicit Progress(std::string task);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  // From any thread.
  void go_on_to(std::string task);

 private:
  void show_until(const std::stop_token& stop);

  std::mutex mutex_;
  std::string task_;
  std::jthread thread_;
};

template <class Work>
auto with_progress(std::string task, Work work) {
  const Progress progress(std::move(task));
  return work();
}

}  // namespace opsample
