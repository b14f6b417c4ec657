#include "libsample/record/real_command.h"

#include <array>

#include "libsample/base/child.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

constexpr int kMostIndirections = 8;
constexpr std::size_t kLongestInterpreterLine = 256;  // the kernel's BINPRM_BUF_SIZE

// The interpreter, and the rest of the line as one argument. Empty if the file is no script.
std::vector<std::string> interpreter_of(const std::string& path) {
  std::array<char, kLongestInterpreterLine> buffer{};
  const std::string_view start(buffer.data(), read_at(open_regular(path), 0, buffer));
  const std::size_t end = start.find('\n');
  if (!start.starts_with("#!") || end == std::string_view::npos) return {};
  std::string_view line = start.substr(2, end - 2);
  if (line.ends_with('\r')) return {};  // which the kernel takes for part of a name
  const std::string interpreter(take_word(line));
  if (!interpreter.starts_with('/')) return {};
  line = trim(line);
  if (line.empty()) return {interpreter};
  // `env -S` splits its argument. Its quotes, variables and comments are left to it.
  if (base_name(interpreter) != "env" || !line.starts_with("-S") ||
      line.find_first_of("\"'\\$#") != std::string_view::npos) {
    return {interpreter, std::string(line)};
  }
  std::vector<std::string> words{interpreter};
  for (line.remove_prefix(2); !line.empty();) words.emplace_back(take_word(line));
  return words;
}

// Moves on from `env` to its command. False if it has none, or has options.
bool pass_env(RealCommand& command) {
  while (++command.program_index < command.words.size()) {
    const std::string& word = command.words[command.program_index];
    if (word.starts_with('-')) return false;
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos) return true;
    command.assignments[word.substr(0, equals)] = word.substr(equals + 1);
  }
  return false;
}

}  // namespace

std::string RealCommand::variable(const std::string& name) const {
  const auto assigned = assignments.find(name);
  return assigned != assignments.end() ? assigned->second : environment(name.c_str()).value_or("");
}

std::vector<std::string> RealCommand::with_flags(const std::vector<std::string>& flags) const {
  std::vector<std::string> result = words;
  result.insert(result.end() - std::ssize(arguments()), flags.begin(), flags.end());
  return result;
}

std::optional<RealCommand> find_real_command(const std::vector<std::string>& command) {
  RealCommand real{.words = command};
  for (int step = 0; step < kMostIndirections; ++step) {
    const auto word = real.words.begin() + static_cast<std::ptrdiff_t>(real.program_index);
    const auto path = real.assignments.contains("PATH")
                          ? find_program_in(real.variable("PATH"), *word)
                          : find_program(*word);
    if (!path) return std::nullopt;
    if (const auto interpreter = interpreter_of(*path); !interpreter.empty()) {
      *word = *path;
      real.words.insert(word, interpreter.begin(), interpreter.end());
    } else if (base_name(*path) != "env") {
      real.program_path = *path;
      return real;
    } else if (!pass_env(real)) {
      return std::nullopt;
    }
  }
  return std::nullopt;
}

}  // namespace opsample
