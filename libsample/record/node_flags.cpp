#include "libsample/record/node_flags.h"

#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>

#include "libsample/base/child.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/control/installed_programs.h"
#include "libsample/record/profiled_command.h"

namespace opsample {
namespace {

// The options that the user gives node, as opposed to its script.
class NodeOptions {
 public:
  explicit NodeOptions(const RealCommand& command) {
    const std::string variable = command.variable("NODE_OPTIONS");
    for (std::string_view rest = variable; !rest.empty();) add(take_word(rest));
    bool may_be_value = false;
    for (const std::string& word : command.arguments()) {
      const bool is_option = word.starts_with('-') && word != "-" && word != "--";
      if (!is_option && (!may_be_value || word == "--")) break;
      if (is_option) add(word);
      may_be_value = is_option && takes_next_word(word);
    }
  }

  // The first whose name fits one of these patterns, whether it turns something on or off.
  std::optional<std::string> find(std::initializer_list<const char*> patterns) const {
    for (const std::string& name : names_) {
      for (const char* pattern : patterns) {
        if (glob_matches(pattern, name)) return name;
      }
    }
    return std::nullopt;
  }

 private:
  static bool takes_next_word(const std::string& option) {
    constexpr std::array kPatterns{"-[Cepr]",     "-pe",          "--eval",      "--print",
                                   "--require",   "--import",     "--*loader",   "--conditions",
                                   "--env-file*", "--input-type", "--title",     "--*-dir",
                                   "--*-name",    "--*-port",     "--*-path",    "--*-config",
                                   "--*-pattern", "--*-reporter", "--*-warning", "--*-rejections"};
    return option.find('=') == std::string::npos &&
           std::ranges::any_of(kPatterns,
                               [&](const char* pattern) { return glob_matches(pattern, option); });
  }

  // V8 takes one dash or two, `_` for `-`, and `no` with or without a dash.
  void add(std::string_view word) {
    if (word.starts_with('"')) word.remove_prefix(1);
    if (!word.starts_with('-')) return;
    std::string name(word.substr(0, word.find_first_of("=\"")));
    std::ranges::replace(name, '_', '-');
    name.erase(0, name.find_first_not_of('-'));
    if (name.starts_with("no")) name.erase(0, name.starts_with("no-") ? 3 : 2);
    names_.push_back(std::move(name));
  }

  std::vector<std::string> names_;
};

// Node exits at a flag that it doesn't know, and its versions differ.
std::string v8_flag_list(const RealCommand& command, std::optional<Identity> user) {
  std::vector<std::string> words = command.words;
  words.resize(command.program_index + 1);
  words.emplace_back("--v8-options");
  return run_and_capture(words, as_user(user)).output;
}

// V8 creates the file, maps it as code, and silently does without if either fails.
bool can_hold_jitdump(const std::string& folder) {
  struct statvfs mount {};
  return ::faccessat(AT_FDCWD, folder.c_str(), W_OK | X_OK, AT_EACCESS) == 0 &&
         ::statvfs(folder.c_str(), &mount) == 0 && (mount.f_flag & ST_NOEXEC) == 0;
}

std::optional<std::string> folder_for_jitdump(const RealCommand& command) {
  const std::array<std::string, 4> folders{command.variable("TMPDIR"), "/var/tmp", "/tmp", "."};
  const auto found = std::ranges::find_if(folders, can_hold_jitdump);
  if (found == folders.end()) return std::nullopt;
  return std::filesystem::absolute(*found).lexically_normal();
}

}  // namespace

RuntimeFlags node_flags(const RealCommand& command, std::optional<Identity> user) {
  RuntimeFlags result{.language = "JavaScript"};
  const NodeOptions own(command);
  if (own.find({"perf-prof*", "perf-basic-prof*"})) return result;
  if (const auto option = own.find({"jitless", "lite-mode", "build-snapshot*", "snapshot-blob"})) {
    result.obstacle = fmt::format(
        "that takes node's --perf-prof, which doesn't go with --{}; leave that out", *option);
    return result;
  }
  const std::string known = v8_flag_list(command, user);
  const auto knows = [&](std::string_view flag) {
    return known.find(fmt::format(" {} (", flag)) != std::string::npos;
  };
  if (!knows("--perf-prof-delete-file")) {
    result.obstacle =
        "this node can't write a jitdump without leaving the file behind; give it --perf-prof";
    return result;
  }

  const auto preload = find_helper_file("node-preload.cjs");
  const ActAs runner(user);
  const auto folder = knows("--perf-prof-path") ? folder_for_jitdump(command) : std::nullopt;
  if (!folder && !can_hold_jitdump(".")) {
    result.obstacle =
        "this node writes its jitdump in the working folder, which is read-only or mounted "
        "noexec; run it from another, or use node 22 or later";
    return result;
  }
  result.flags = {"--perf-prof", "--perf-prof-delete-file"};
  if (folder) result.flags.push_back("--perf-prof-path=" + *folder);
  // Without this, all interpreted functions run the same code, and so share one name.
  if (!own.find({"interpreted-frames-native-stack"}))
    result.flags.emplace_back("--interpreted-frames-native-stack");
  // The daemon needs a function's baseline code to tell its lines from those inlined in it.
  if (knows("--baseline-batch-compilation") && !own.find({"baseline-batch-compilation"}))
    result.flags.emplace_back("--no-baseline-batch-compilation");
  // --perf-prof also turns on V8's log. V8 refuses /dev/null for it, and writes it to the standard
  // output if it has no file. So it gets a file without a name, whose sign was "&" before node 16.
  if (!own.find({"prof", "prof-cpp", "ll-prof", "log", "log-*", "logfile*"})) {
    if (::faccessat(AT_FDCWD, P_tmpdir, W_OK | X_OK, AT_EACCESS) != 0)
      return {result.language,
              {},
              "that takes node's --perf-prof, whose log needs a writable " P_tmpdir};
    const bool is_plus = known.find("'+' for a temporary file") != std::string::npos;
    result.flags.emplace_back("--no-logfile-per-isolate");
    result.flags.emplace_back(is_plus ? "--logfile=+" : "--logfile=&");
  }
  // It must come last, since that is how it tells these flags from the user's.
  if (preload && open_regular(*preload) && !own.find({"*permission", "experimental-policy"}))
    result.flags.push_back("--require=" + *preload);
  return result;
}

}  // namespace opsample
