#include "libsample/record/runtime_flags.h"

#include <algorithm>
#include <filesystem>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/elf/elf_file.h"
#include "libsample/record/java_flags.h"
#include "libsample/record/node_flags.h"

namespace opsample {
namespace {

// Whether the program has a dynamic symbol, or needs a library, whose name starts like this.
bool links_to(const ElfFile& program, std::string_view name) {
  const auto names = program.section(".dynstr");
  return names && names->bytes().find(name) != std::string_view::npos;
}

// Other programs share these names, and would refuse the flags. Others again have node or a JVM
// built in, and take all arguments for their own. So both the name and the contents must fit.
std::optional<RuntimeFlags> flags_for(const RealCommand& command, const Settings& settings,
                                      std::optional<Identity> user) {
  std::error_code ignored;
  const std::string name = std::filesystem::canonical(command.program_path, ignored).filename();
  const bool is_node = name == "node" || name == "nodejs" || glob_matches("node[0-9]*", name) ||
                       glob_matches("node-[0-9]*", name);
  if (!is_node && name != "java") return std::nullopt;
  const auto program = ElfFile::open(open_regular(command.program_path));
  if (!program) return std::nullopt;
  if (is_node && (links_to(*program, "node_module_register") || links_to(*program, "libnode.so")))
    return node_flags(command, user);
  if (!is_node && links_to(*program, "JLI_Launch"))
    return java_flags(command, *program, settings.callgraph > 0, user);
  return std::nullopt;
}

}  // namespace

bool wants_runtime_flags(const Arguments& arguments) {
  const std::string value = arguments.value(kRuntimeFlagsOption.name).value_or("");
  return value.empty() || choose(value, "--runtime-flags", {"yes", "no"}) == 0;
}

std::vector<std::string> add_runtime_flags(const std::vector<std::string>& command,
                                           const Settings& settings, std::optional<Identity> user) {
  // Beside --pid or --tid, a command only sets the time.
  if (!settings.pids.empty() || !settings.tids.empty()) return command;
  const auto real = [&] {
    const ActAs reader(user);
    return find_real_command(command);
  }();
  const auto added = real ? flags_for(*real, settings, user) : std::nullopt;
  if (!added) return command;
  if (!added->obstacle.empty())
    notice(fmt::format("{} functions will have no names: {}", added->language, added->obstacle));
  if (added->flags.empty()) return command;

  std::vector<std::string> shown;
  std::ranges::transform(added->flags, std::back_inserter(shown), shell_word);
  notice(fmt::format("to profile {}, {} runs with {}; --runtime-flags=no leaves that out",
                     added->language, base_name(real->program_path), join(shown, " ")));
  return real->with_flags(added->flags);
}

}  // namespace opsample
