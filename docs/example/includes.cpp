// Prints the headers that the files in a folder include most often. The tutorial speeds it up.

#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <regex>
#include <string>

using Counts = std::map<std::string, int>;

void count_line(const std::string& line, Counts& counts) {
  const std::regex include("^#\\s*include\\s*<([a-z0-9_/.]+)>");
  std::smatch match;
  if (std::regex_search(line, match, include)) ++counts[match[1]];
}

int main(int argc, char** argv) {
  Counts counts;
  for (const auto& entry : std::filesystem::directory_iterator(argc > 1 ? argv[1] : ".")) {
    std::ifstream file(entry.path());
    for (std::string line; std::getline(file, line);) count_line(line, counts);
  }
  for (const auto& [header, count] : counts) {
    if (count >= 20) std::cout << count << ' ' << header << '\n';
  }
}
