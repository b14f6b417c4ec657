#include "libsample/cli/program.h"

#include <unistd.h>

#include <algorithm>

#include "config.h"
#include "libsample/base/error.h"
#include "libsample/base/file.h"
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

}  // namespace

int run_program(int argc, char** argv, Syntax syntax, int (*body)(const Arguments&)) {
  fill_closed_standard_streams();
  const bool has_h = std::ranges::any_of(syntax.groups, [](const OptionGroup& group) {
    return std::ranges::count(group.options, 'h', &Option::letter) > 0;
  });
  syntax.groups.push_back({"Information",
                           {{"help", '?', "", "print this help"},
                            {"usage", has_h ? '\0' : 'h'},
                            {"version", 'v', "", "print the version"}}});
  try {
    const std::vector<std::string> words(argv + std::min(argc, 1), argv + argc);
    const Arguments arguments(syntax, words);
    if (arguments.has("help") || arguments.has("usage") ||
        (words.empty() && syntax.help_without_arguments)) {
      print(help_text(syntax));
    } else if (arguments.has("version")) {
      print(fmt::format("{} ({}) {}\n", syntax.program, PACKAGE_NAME, PACKAGE_VERSION));
    } else {
      return body(arguments);
    }
    return 0;
  } catch (const UsageError& error) {
    notice(fmt::format("error: {}", error.what()));
    return kExitUsage;
  } catch (const std::exception& error) {
    notice(fmt::format("error: {}", error.what()));
    return kExitFailure;
  }
}

}  // namespace opsample
