#include "libsample/cli/program.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "config.h"
#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"

namespace opsample {
namespace {

// Otherwise the next file opened would take the number, and be written to as stdout or stderr.
void fill_closed_standard_streams() {
  while (true) {
    Fd null(::open("/dev/null", O_RDWR));
    if (!null || null.get() > STDERR_FILENO) return;
    null.release();
  }
}

// Its letters are those that the program has no other use for.
OptionGroup information_options(const Syntax& syntax) {
  const auto if_free = [&](char letter) {
    const bool is_taken = std::ranges::any_of(syntax.groups, [&](const OptionGroup& group) {
      return std::ranges::count(group.options, letter, &Option::letter) > 0;
    });
    return is_taken ? '\0' : letter;
  };
  // As in OProfile, the programs that run a command have -h and -u.
  return {"Information",
          {{"help", syntax.takes_command ? 'h' : '?', "", "print this help"},
           {"usage", if_free(syntax.takes_command ? 'u' : 'h'), "", "the same"},
           {"version", 'v', "", "print the version"}}};
}

void notice_ignored(const Syntax& syntax, const Arguments& arguments) {
  for (const OptionGroup& group : syntax.groups) {
    for (const Option& option : group.options) {
      if (group.is_ignored && arguments.has(option.name))
        notice(fmt::format("--{} means nothing here, and is ignored", option.name));
    }
  }
}

}  // namespace

std::string failure_in(std::string_view errors) {
  constexpr std::string_view kMark = ": error: ";
  const std::size_t mark = errors.find(kMark);
  if (mark == std::string_view::npos) return std::string(split(trim(errors), '\n').back());
  return std::string(split(errors.substr(mark + kMark.size()), '\n').front());
}

int run_program(int argc, char** argv, Syntax syntax, int (*body)(const Arguments&)) {
  fill_closed_standard_streams();
  syntax.groups.push_back(information_options(syntax));
  try {
    const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
    const Arguments arguments(syntax, words);
    if (arguments.has("help") || arguments.has("usage") ||
        (words.empty() && syntax.help_without_arguments)) {
      print(help_text(syntax));
    } else if (arguments.has("version")) {
      print(fmt::format("{} ({}) {}\n", syntax.program, PACKAGE_NAME, PACKAGE_VERSION));
    } else {
      notice_ignored(syntax, arguments);
      return body(arguments);
    }
    return 0;
  } catch (const ClosedPipe&) {
    return 128 + SIGPIPE;  // as if the signal had not been ignored
  } catch (const UsageError& error) {
    notice(fmt::format("error: {}", error.what()));
    return kExitUsage;
  } catch (const std::exception& error) {
    notice(fmt::format("error: {}", error.what()));
    return kExitFailure;
  }
}

}  // namespace opsample
