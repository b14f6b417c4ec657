// Counts the words of the files below a folder, on a pool of threads. It is slower than it should
// be: docs/waiting.md finds out why.
#include <algorithm>
#include <cctype>
#include <condition_variable>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <mutex>
#include <queue>
#include <sstream>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

using Counts = std::unordered_map<std::string, long>;

class Jobs {
 public:
  void add(const std::string& path) {
    const std::lock_guard lock(mutex_);
    paths_.push(path);
    changed_.notify_one();
  }

  std::string take() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !paths_.empty(); });
    std::string path = paths_.front();
    paths_.pop();
    return path;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::queue<std::string> paths_;
};

void count_words(const std::string& text, Counts& counts) {
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  for (auto end = text.begin(); end != text.end();) {
    const auto start = std::find_if(end, text.end(), is_letter);
    end = std::find_if_not(start, text.end(), is_letter);
    ++counts[std::string(start, end)];
  }
}

struct Index {
  std::mutex mutex;
  Counts counts;

  void add(const std::string& text) {
    const std::lock_guard lock(mutex);
    count_words(text, counts);
  }
};

void work(Jobs& jobs, Index& index) {
  pthread_setname_np(pthread_self(), "worker");
  for (std::string path; !(path = jobs.take()).empty();) {
    std::stringstream text;
    text << std::ifstream(path).rdbuf();
    index.add(text.str());
  }
}

int main(int argc, char** argv) {
  Jobs jobs;
  Index index;
  std::vector<std::thread> pool(std::thread::hardware_concurrency());
  for (std::thread& thread : pool) thread = std::thread(work, std::ref(jobs), std::ref(index));
  for (const auto& file : std::filesystem::recursive_directory_iterator(argc > 1 ? argv[1] : ".")) {
    if (file.is_regular_file()) jobs.add(file.path());
  }
  for (std::size_t i = 0; i < pool.size(); ++i) jobs.add("");
  for (std::thread& thread : pool) thread.join();
  std::cout << index.counts.size() << " different words\n";
}
