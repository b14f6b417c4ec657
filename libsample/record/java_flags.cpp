#include "libsample/record/java_flags.h"

#include <sys/statvfs.h>

#include <algorithm>
#include <array>

#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/control/installed_programs.h"

namespace opsample {
namespace {

constexpr std::string_view kAgentName = "libopsample-jvmti.so";
constexpr std::size_t kLargestArgumentFile = 4 << 20;

// With any of these the JVM writes an archive of classes, and then it refuses to load an agent.
constexpr std::array kArchivingOptions{"-Xshare:dump",
                                       "-XX:ArchiveClassesAtExit",
                                       "-XX:+AutoCreateSharedArchive",
                                       "-XX:+RecordDynamicDumpInfo",
                                       "-XX:AOTMode=record",
                                       "-XX:AOTMode=create",
                                       "-XX:AOTCacheOutput"};

// All the text that the JVM may take options from, to be searched.
std::string java_options(const RealCommand& command) {
  std::string options = join(command.arguments(), " ");
  for (const char* name : {"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"})
    options += " " + command.variable(name);
  std::string in_files;
  for (std::string_view rest = options; !rest.empty();) {
    const std::string_view word = take_word(rest);
    for (const std::string_view prefix : {"@", "-XX:VMOptionsFile="}) {
      if (!word.starts_with(prefix)) continue;
      if (const Fd file = open_regular(std::string(word.substr(prefix.size()))))
        in_files += " " + read_all(file, kLargestArgumentFile).value_or("");
    }
  }
  return options + in_files;
}

// A JVM that can't load an agent doesn't start, so whatever could stop it is looked for first.
// Empty if nothing does.
std::string why_unloadable(const std::string& path, const ElfFile& launcher) {
  Fd file = open_regular(path);
  if (!file) {
    return fmt::format("the command's user cannot read {}; install opsample where everyone can",
                       path);
  }
  struct statvfs mount {};
  if (::fstatvfs(file.get(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) != 0)
    return fmt::format("{} is on a file system that is mounted noexec", path);
  if (path.find('=') != std::string::npos)
    return fmt::format("java cannot load {}; install opsample in a path without '='", path);
  const auto agent = ElfFile::open(std::move(file));
  if (!agent || agent->header().e_machine != launcher.header().e_machine ||
      agent->is_64_bit() != launcher.is_64_bit()) {
    return fmt::format("{} was not built for this JVM's architecture", path);
  }
  return {};
}

}  // namespace

RuntimeFlags java_flags(const RealCommand& command, const ElfFile& launcher, bool records_stacks,
                        std::optional<Identity> user) {
  const auto agent = find_helper_file(std::string(kAgentName));
  const ActAs reader(user);
  const std::string options = java_options(command);
  const auto is_given = [&](std::string_view text) {
    return options.find(text) != std::string::npos;
  };

  RuntimeFlags result{.language = "Java"};
  if (records_stacks && !is_given("PreserveFramePointer"))
    result.flags.emplace_back("-XX:+PreserveFramePointer");
  if (is_given("opsample-jvmti")) return result;
  if (const auto option = std::ranges::find_if(kArchivingOptions, is_given);
      option != kArchivingOptions.end()) {
    result.obstacle = fmt::format("a JVM loads no agent with {}; leave that out", *option);
  } else if (!agent) {
    result.obstacle = fmt::format(
        "this opsample lacks {}; install a JDK (default-jdk-headless), then configure and build "
        "opsample again",
        kAgentName);
  } else {
    result.obstacle = why_unloadable(*agent, launcher);
  }
  if (result.obstacle.empty()) result.flags.push_back("-agentpath:" + *agent);
  return result;
}

}  // namespace opsample
