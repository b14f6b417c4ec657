#include "libsample/query/find_sessions.h"

#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/store/session_paths.h"

namespace opsample {
namespace {

namespace fs = std::filesystem;

bool is_path(const std::string& name) {
  return name.starts_with('.') || name.find('/') != std::string::npos;
}

bool is_denied(const std::string& folder) {
  return ::access(folder.c_str(), R_OK | X_OK) != 0 && errno == EACCES;
}

std::vector<std::string> matching(const std::string& folder, const std::string& pattern) {
  std::vector<std::string> names = list_sessions(folder);
  std::erase_if(names, [&](const std::string& name) { return !glob_matches(pattern, name); });
  return names;
}

fs::file_time_type last_written(const std::string& session) {
  std::error_code ignored;
  // Opening the log to read it may touch it too, so an empty one doesn't count.
  const std::string log = session + "-wal";
  const bool has_log = fs::exists(log, ignored) && fs::file_size(log, ignored) > 0;
  return fs::last_write_time(has_log ? log : session, ignored);
}

[[noreturn]] void reject_missing(const std::string& folder, const std::string& name) {
  if (is_denied(folder)) {
    throw Error(
        "no permission to read the sessions in {}; use sudo, or have their owner share them with "
        "`opctl --group=GROUP`",
        folder);
  }
  const std::vector<std::string> present = list_sessions(folder);
  if (present.empty())
    throw Error("there is no session in {}; record one with `operf COMMAND` or `opctl --start`",
                folder);
  throw Error("there is no session '{}' in {}; give session:NAME with one of {}", name, folder,
              join(present, ", "));
}

std::string default_folder(const std::string& name) {
  const std::vector<std::string> folders = report_directories();
  std::vector<std::string> holding = folders;
  std::erase_if(holding, [&](const std::string& folder) { return matching(folder, name).empty(); });
  if (holding.empty()) {
    for (const std::string& folder : folders) {
      if (!list_sessions(folder).empty() || (fs::exists(folder.c_str()) && is_denied(folder)))
        reject_missing(folder, name);
    }
    reject_missing(join(folders, " or "), name);
  }
  const auto file_in = [&](const std::string& folder) {
    return session_path(folder, matching(folder, name).front());
  };
  const std::string chosen = file_in(holding.front());
  notice(fmt::format("using {}", chosen));
  for (const std::string& other : holding) {
    if (last_written(file_in(other)) > last_written(chosen)) {
      notice(fmt::format("warning: {} is newer; to read that, give --session-dir={}",
                         file_in(other), shell_word(other)));
    }
  }
  return holding.front();
}

std::vector<std::string> files_at(const std::string& pattern) {
  std::error_code ignored;
  std::vector<std::string> paths{pattern};
  if (glob_t found{};
      !fs::exists(pattern, ignored) && ::glob(pattern.c_str(), 0, nullptr, &found) == 0) {
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
    ::globfree(&found);
  }
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    const std::vector<std::string> names = list_sessions(path);
    if (!names.empty() &&
        std::ranges::count(names, kCurrentSession) == 0) {  // an archive of several
      for (const std::string& name : names) files.push_back(session_path(path, name));
    } else if (fs::is_directory(path, ignored)) {
      files.push_back(session_path(path, kCurrentSession));
    } else {
      const std::string with_extension = session_file_name(path);
      files.push_back(!fs::exists(path, ignored) && fs::exists(with_extension, ignored)
                          ? with_extension
                          : path);
    }
  }
  return files;
}

// A pattern that no saved session matches may be meant for session folders in the working
// directory.
std::vector<std::string> folders_here(const std::string& pattern) {
  const auto has_match = [&](const std::string& folder) {
    return !matching(folder, pattern).empty();
  };
  if (pattern.find_first_of("*?[") == std::string::npos ||
      std::ranges::any_of(report_directories(), has_match))
    return {};
  std::vector<std::string> folders = list_directory(".");
  std::erase_if(folders, [&](const std::string& name) {
    return !glob_matches(pattern, name) || matching(name, std::string(kCurrentSession)).empty();
  });
  std::ranges::sort(folders);
  return folders;
}

}  // namespace

std::vector<std::string> find_sessions(const SessionChoice& choice) {
  std::optional<std::string> folder =
      choice.archive ? choice.archive : chosen_directory(choice.folder);
  const bool is_folder_given = folder.has_value();
  std::vector<std::string> names = choice.names;
  // An archive holds just what was packed, under whatever names.
  if (names.empty()) names = {choice.archive ? "*" : std::string(kCurrentSession)};

  std::vector<std::string> files;
  for (const std::string& pattern : names) {
    if (is_path(pattern)) {
      std::ranges::copy(files_at(pattern), std::back_inserter(files));
      continue;
    }
    const auto add = [&](const std::string& name, const std::string& file) {
      const auto excludes = [&](const std::string& excluded) {
        return glob_matches(excluded, name);
      };
      if (std::ranges::none_of(choice.excluded, excludes) && std::ranges::count(files, file) == 0)
        files.push_back(file);
    };
    const auto here = is_folder_given ? std::vector<std::string>() : folders_here(pattern);
    for (const std::string& name : here) add(name, session_path(name, kCurrentSession));
    if (!here.empty()) continue;
    if (!folder) folder = default_folder(pattern);
    const std::vector<std::string> found = matching(*folder, pattern);
    if (found.empty()) reject_missing(*folder, pattern);
    for (const std::string& name : found) add(name, session_path(*folder, name));
  }
  if (files.empty()) throw Error("session-exclude: leaves no session; exclude fewer");
  return files;
}

}  // namespace opsample
