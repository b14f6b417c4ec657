#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace opsample {

struct Option {
  std::string_view name;  // the long one, without its dashes
  char letter = 0;
  std::string_view value{};  // its name in the help; in brackets if it may be left out
  std::string_view help{};
  // It came after a release, and so leaves to the older options the abbreviations that it shares.
  bool is_newcomer = false;
  std::string_view same_as{};  // if it is given, `Arguments` has it under this name
};

// An idea has one flag in all the programs. This keeps a second one working beside it.
constexpr Option other_spelling(Option option, std::string_view usual_name) {
  option.same_as = usual_name;
  return option;
}

struct OptionGroup {
  std::string_view title;
  std::vector<Option> options;
  bool is_ignored = false;  // each of them that is given gets a notice, and does nothing
};

inline OptionGroup ignored_options(std::vector<Option> options) {
  return {"Accepted from OProfile's scripts, and ignored", std::move(options), true};
}

struct Syntax {
  std::string_view program;
  std::string_view usage;  // what follows the program's name
  std::string_view summary;
  std::vector<OptionGroup> groups;
  // The first word that is no option starts a command, whose own options are left alone; and long
  // options may be abbreviated.
  bool takes_command = false;
  bool help_without_arguments = false;
  bool takes_operands = true;  // if not, an optional value may be any next word
  // What follows the program's name, and what that does.
  std::vector<std::pair<std::string_view, std::string_view>> examples{};
};

class Arguments {
 public:
  struct Given {
    std::string name;
    std::string value;
    std::size_t operands_before = 0;
  };

  // Options may be repeated. Throws a UsageError for one that the syntax lacks.
  Arguments(const Syntax& syntax, std::span<const std::string> words);

  bool has(std::string_view name) const { return value(name).has_value(); }
  // The last that was given; empty for an option without a value.
  std::optional<std::string> value(std::string_view name) const;
  std::vector<std::string> values(std::string_view name) const;
  // The items of every comma-separated list that was given.
  std::vector<std::string> list(std::string_view name) const;

  const std::vector<Given>& options() const { return options_; }
  const std::vector<std::string>& operands() const { return operands_; }
  // As it would be typed.
  const std::string& command_line() const { return command_line_; }

 private:
  std::vector<Given> options_;
  std::vector<std::string> operands_;
  std::string command_line_;
};

std::string help_text(const Syntax& syntax);

// The index of `value` among `choices`, in any letter case.
std::size_t choose(std::string_view value, std::string_view what,
                   const std::vector<std::string>& choices);

// The meaning of the word that `value` is.
template <class T>
T choose(std::string_view value, std::string_view what,
         const std::vector<std::pair<std::string, T>>& meanings) {
  std::vector<std::string> words;
  for (const auto& [word, meaning] : meanings) words.push_back(word);
  return meanings[choose(value, what, words)].second;
}

}  // namespace opsample
