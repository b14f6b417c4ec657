#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

namespace opsample {

// A thread that runs jobs in the order given. Dropping it waits for those that are left.
class Worker {
 public:
  Worker();
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  template <class Job>
  auto post(Job job) {
    std::packaged_task<decltype(job())()> task(std::move(job));
    auto result = task.get_future();
    enqueue(std::packaged_task<void()>(std::move(task)));
    return result;
  }

 private:
  void enqueue(std::packaged_task<void()> task);
  void run();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::packaged_task<void()>> jobs_;
  bool closing_ = false;
  std::thread thread_;
};

}  // namespace opsample
