// Two lines that do nothing themselves: one spends its time in std::regex, and one in write.
#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>
#include <regex>
#include <string>

[[gnu::noinline]] bool has_address(const std::string& text, const std::regex& address) {
  return std::regex_search(text, address);  // line:regex
}

[[gnu::noinline]] bool save(int file, const std::string& text) {
  return ::lseek(file, 0, SEEK_SET) == 0 &&
         ::write(file, text.data(), text.size()) > 0;  // line:write
}

// The arguments are milliseconds, and the writes for each search.
int main(int argc, char** argv) {
  const std::clock_t end = (argc > 1 ? std::atoi(argv[1]) : 600) * (CLOCKS_PER_SEC / 1000);
  const int writes = argc > 2 ? std::atoi(argv[2]) : 20;
  const std::regex address("[a-z]+@[a-z]+[.](com|org)");
  std::string text;
  while (text.size() < 2000) text += "no address is among these words, ";
  const std::string block(1 << 18, 'x');
  const int file = ::open("written", O_WRONLY | O_CREAT, 0600);
  while (std::clock() < end) {
    if (has_address(text, address)) return 1;
    for (int i = 0; i < writes; ++i) {
      if (!save(file, block)) return 1;
    }
  }
}
