#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace opsample {

// A command, spelled out as far as the program that runs in the end: past `env NAME=VALUE`, and
// with a script's `#!` line in front of the script, where the kernel would put it.
struct RealCommand {
  std::vector<std::string> words;
  std::size_t program_index = 0;
  std::string program_path{};
  std::map<std::string, std::string> assignments{};  // those of `env`

  std::span<const std::string> arguments() const {
    return std::span(words).subspan(program_index + 1);
  }
  // As the program will see it; empty if it is not set.
  std::string variable(const std::string& name) const;
  // The words, with these before the program's first argument.
  std::vector<std::string> with_flags(const std::vector<std::string>& flags) const;
};

// What a runtime is given, so that it names the code that it generates.
struct RuntimeFlags {
  std::string_view language;
  std::vector<std::string> flags{};
  std::string obstacle{};  // why there will be no names, and what would help
};

// Nothing if the program is missing, or behind an option of `env`. It runs nothing.
std::optional<RealCommand> find_real_command(const std::vector<std::string>& command);

}  // namespace opsample
