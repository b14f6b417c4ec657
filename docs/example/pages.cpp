// Serves made-up requests for argv[1] seconds. It has a cache, some scratch memory and a leak.
#include <chrono>
#include <cstdio>
#include <map>
#include <random>
#include <string>
#include <thread>

std::map<int, std::string> templates;     // a cache of the 2,000 pages
std::map<long, std::string> in_progress;  // each request, until it is answered

const char* template_of(int page) {
  std::string& text = templates[page];
  if (text.empty()) text.assign(30'000, 't');
  return text.c_str();
}

std::size_t serve(long request, int page) {
  in_progress[request] = std::string(8'000, 'r');
  if (page % 10 == 0) return 0;  // not found
  const std::string answer = template_of(page) + in_progress[request];
  in_progress.erase(request);
  return answer.size();
}

int main(int argc, char** argv) {
  using namespace std::chrono;
  const auto end = steady_clock::now() + seconds(argc > 1 ? std::stoi(argv[1]) : 10);
  std::mt19937 random(1);
  std::size_t sent = 0;
  for (long request = 0; steady_clock::now() < end; ++request) {
    sent += serve(request, static_cast<int>(random() % 2'000));
    if (request % 10 == 0) std::this_thread::sleep_for(milliseconds(1));
  }
  std::printf("%zu bytes sent\n", sent);
}
