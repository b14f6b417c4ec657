#include "libsample/store/session_paths.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

constexpr std::string_view kExtension = ".db";
constexpr std::size_t kLongestName = 200;

std::optional<std::string> user_directory() {
  if (const auto state = environment("XDG_STATE_HOME")) return *state + "/opsample";
  if (const auto home = environment("HOME")) return *home + "/.local/state/opsample";
  return std::nullopt;
}

}  // namespace

std::optional<std::string> chosen_directory(const std::optional<std::string>& option) {
  if (option && option->empty()) throw UsageError("--session-dir needs the name of a folder");
  return option ? option : environment("OPSAMPLE_SESSION_DIR");
}

std::string control_directory() {
  if (::geteuid() == 0) return std::string(kSystemDirectory);
  if (const auto directory = user_directory()) return *directory;
  throw Error("HOME is not set, so there is no default session folder; give --session-dir");
}

std::vector<std::string> report_directories() {
  std::vector<std::string> directories{std::string(kLocalDirectory)};
  if (const auto directory = user_directory()) directories.push_back(*directory);
  directories.emplace_back(kSystemDirectory);
  return directories;
}

std::string session_file_name(std::string_view name) {
  return fmt::format("{}{}", name, kExtension);
}

std::string session_path(std::string_view directory, std::string_view name) {
  return std::filesystem::path(directory) / session_file_name(name);
}

void check_session_name(std::string_view name) {
  if (name == kCurrentSession) {
    throw UsageError("'current' is the session being recorded; save it under another name");
  }
  // A leading dot would make `session:NAME` a path, and a comma would make it a list.
  if (name.empty() || name.size() > kLongestName || name.starts_with('.') ||
      name.find_first_of("/,") != std::string_view::npos || printable(name) != name) {
    throw UsageError(
        "'{}' cannot name a session: use 1 to {} characters, with no '/', ',' or leading '.'", name,
        kLongestName);
  }
}

std::vector<std::string> list_sessions(const std::string& directory) {
  std::vector<std::string> names;
  for (const std::string& file : list_directory(directory)) {
    if (file.ends_with(kExtension))
      names.push_back(file.substr(0, file.size() - kExtension.size()));
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace opsample
