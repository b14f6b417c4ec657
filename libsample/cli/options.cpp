#include "libsample/cli/options.h"

#include <algorithm>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>

#include "libsample/base/error.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

namespace po = boost::program_options;

std::vector<Option> all_options(const Syntax& syntax) {
  std::vector<Option> options;
  for (const OptionGroup& group : syntax.groups) {
    options.insert(options.end(), group.options.begin(), group.options.end());
  }
  return options;
}

bool value_is_optional(const Option& option) { return option.value.starts_with('['); }

po::options_description describe(const std::vector<Option>& options) {
  po::options_description description;
  for (const Option& option : options) {
    std::string names(option.name);
    if (option.letter != 0) names += {',', option.letter};
    if (option.value.empty() || value_is_optional(option)) {
      description.add_options()(names.c_str(), "");
    } else {
      description.add_options()(names.c_str(), po::value<std::string>(), "");
    }
  }
  return description;
}

// Takes from the front of `words` what Boost would get wrong: `-t=1`, an empty or optional value,
// a value that looks like an option, and a command with options of its own.
class SpecialForms {
 public:
  explicit SpecialForms(const Syntax& syntax) : syntax_(syntax), options_(all_options(syntax)) {}

  // An operand comes back with no name.
  std::vector<Arguments::Given> take(std::vector<std::string>& words) const {
    const std::string word = words.front();
    if (word == "--" || !word.starts_with('-') || word == "-") {
      const auto end = word == "--" || syntax_.takes_command ? words.end() : words.begin() + 1;
      std::vector<Arguments::Given> operands;
      for (auto next = words.begin() + (word == "--" ? 1 : 0); next != end; ++next)
        operands.push_back({"", *next});
      words.erase(words.begin(), end);
      return operands;
    }
    if (word == "-?") {  // in every program, whichever letter its help has
      words.erase(words.begin());
      return {{"help", ""}};
    }
    const std::size_t equals = word.find('=');
    const Option* option = find(word.substr(0, equals));
    if (option == nullptr) words.front().replace(0, equals, spelled_out(word.substr(0, equals)));
    if (option == nullptr || option->value.empty()) return {};
    words.erase(words.begin());
    if (equals != std::string::npos) return {{std::string(option->name), word.substr(equals + 1)}};
    if (value_is_optional(*option) && (words.empty() || !can_only_be_a_value(words.front()))) {
      return {{std::string(option->name), ""}};
    }
    if (words.empty()) {
      throw UsageError("{} needs a value: --{}={}", word, option->name, option->value);
    }
    std::string value = std::move(words.front());
    words.erase(words.begin());
    return {{std::string(option->name), std::move(value)}};
  }

 private:
  bool can_only_be_a_value(const std::string& word) const {
    return parse_integer<unsigned>(word) || (!syntax_.takes_operands && !word.starts_with('-'));
  }

  // Expands an abbreviation that fits just one released option, so that new ones break no script.
  std::string spelled_out(const std::string& spelling) const {
    if (!syntax_.takes_command || !spelling.starts_with("--")) return spelling;
    std::vector<std::string_view> older;
    for (const Option& option : options_) {
      if (!option.is_newcomer && option.name.starts_with(spelling.substr(2)))
        older.push_back(option.name);
    }
    return older.size() == 1 ? fmt::format("--{}", older.front()) : spelling;
  }

  const Option* find(std::string_view spelling) const {
    const auto found = std::ranges::find_if(options_, [&](const Option& option) {
      return spelling.starts_with("--") ? spelling.substr(2) == option.name
                                        : spelling.size() == 2 && spelling[1] == option.letter;
    });
    return found == options_.end() ? nullptr : &*found;
  }

  const Syntax& syntax_;
  std::vector<Option> options_;
};

[[noreturn]] void reject_unknown(const Syntax& syntax, const std::string& spelling) {
  std::vector<std::string> names;
  for (const Option& option : all_options(syntax))
    names.push_back(fmt::format("--{}", option.name));
  const auto near = nearest_words(spelling.substr(0, spelling.find('=')), names);
  throw UsageError("unknown option '{}'; {}", spelling,
                   near.empty() ? fmt::format("see `{} --help`", syntax.program)
                                : fmt::format("did you mean {}?", join(near, " or ")));
}

void append_wrapped(std::string& text, std::string_view words, std::size_t indent) {
  constexpr std::size_t kWidth = 80;
  for (std::size_t column = indent; !words.empty();) {
    const std::string_view word = take_word(words);
    if (column > indent) {
      const bool fits = column + 1 + word.size() <= kWidth;
      text += fits ? " " : "\n" + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    text += word;
    column += word.size();
  }
  text += '\n';
}

}  // namespace

Arguments::Arguments(const Syntax& syntax, std::span<const std::string> words)
    : command_line_(syntax.program) {
  for (const std::string& word : words) command_line_ += " " + shell_word(word);

  const SpecialForms special(syntax);
  const auto take_special = [&](std::vector<std::string>& rest) {
    std::vector<po::option> taken;
    for (Given& given : special.take(rest)) {
      // Without a key, so that Boost passes the name and the value on untouched.
      taken.emplace_back("", std::vector{std::move(given.name), std::move(given.value)});
    }
    return taken;
  };
  int style = po::command_line_style::unix_style;
  if (!syntax.takes_command) style &= ~po::command_line_style::allow_guessing;
  try {
    const po::options_description description = describe(all_options(syntax));
    const po::parsed_options parsed = po::command_line_parser({words.begin(), words.end()})
                                          .options(description)
                                          .style(style)
                                          .extra_style_parser(take_special)
                                          .run();
    for (const po::option& option : parsed.options) {
      if (option.string_key.empty() && option.value.front().empty()) {
        operands_.push_back(option.value.back());
      } else if (option.string_key.empty()) {
        options_.push_back({option.value.front(), option.value.back(), operands_.size()});
      } else {
        options_.push_back({option.string_key, option.value.empty() ? "" : option.value.front(),
                            operands_.size()});
      }
    }
  } catch (const po::unknown_option& error) {
    reject_unknown(syntax, error.get_option_name());
  } catch (const po::error& error) {
    throw UsageError("{}; see `{} --help`", error.what(), syntax.program);
  }
  for (const Option& option : all_options(syntax)) {
    for (Given& given : options_) {
      if (!option.same_as.empty() && given.name == option.name) given.name = option.same_as;
    }
  }
}

std::optional<std::string> Arguments::value(std::string_view name) const {
  const std::vector<std::string> all = values(name);
  return all.empty() ? std::nullopt : std::optional(all.back());
}

std::vector<std::string> Arguments::values(std::string_view name) const {
  std::vector<std::string> result;
  for (const Given& option : options_) {
    if (option.name == name) result.push_back(option.value);
  }
  return result;
}

std::vector<std::string> Arguments::list(std::string_view name) const {
  return split_list(join(values(name), ","));
}

std::string help_text(const Syntax& syntax) {
  constexpr std::size_t kHelpColumn = 30;
  std::string text = fmt::format("Usage: {} {}\n", syntax.program, syntax.usage);
  append_wrapped(text, syntax.summary, 0);
  if (!syntax.examples.empty()) text += "\nExamples:\n";
  for (const auto& [words, meaning] : syntax.examples) {
    constexpr std::size_t kMeaningColumn = 44;
    const std::string command = fmt::format("  {} {}", syntax.program, words);
    text += command.size() + 2 > kMeaningColumn ? command + "\n" + std::string(kMeaningColumn, ' ')
                                                : fmt::format("{:{}}", command, kMeaningColumn);
    append_wrapped(text, meaning, kMeaningColumn);
  }
  for (const OptionGroup& group : syntax.groups) {
    text += fmt::format("\n{}:\n", group.title);
    for (const Option& option : group.options) {
      std::string names = option.letter != 0 ? fmt::format("  -{}, ", option.letter) : "      ";
      names += fmt::format("--{}", option.name);
      if (value_is_optional(option)) {
        names += fmt::format("[={}", option.value.substr(1));
      } else if (!option.value.empty()) {
        names += fmt::format("={}", option.value);
      }
      const std::string help = option.same_as.empty()
                                   ? std::string(option.help)
                                   : fmt::format("the same as --{}", option.same_as);
      if (help.empty()) {
        text += names + "\n";
        continue;
      }
      text += names.size() + 2 > kHelpColumn ? names + "\n" + std::string(kHelpColumn, ' ')
                                             : fmt::format("{:{}}", names, kHelpColumn);
      append_wrapped(text, help, kHelpColumn);
    }
  }
  return text + fmt::format("\nThe manual: man {}\n", syntax.program);
}

std::size_t choose(std::string_view value, std::string_view what,
                   const std::vector<std::string>& choices) {
  const auto found = std::ranges::find(choices, lower_case(trim(value)));
  if (found == choices.end()) {
    throw UsageError("{} takes one of {}; not '{}'", what, join(choices, ", "), value);
  }
  return static_cast<std::size_t>(found - choices.begin());
}

}  // namespace opsample
