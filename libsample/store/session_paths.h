#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opsample {

inline constexpr std::string_view kCurrentSession = "current";
inline constexpr std::string_view kPreviousSession = "previous";
inline constexpr std::string_view kLocalDirectory = "./oprofile_data";
inline constexpr std::string_view kSystemDirectory = "/var/lib/oprofile";
inline constexpr std::string_view kImagesFolder = "images";

// An archive is a session folder with these two more.
inline constexpr std::string_view kDebugFolder = "debug";
inline constexpr std::string_view kSourcesFolder = "sources";

// The value of --session-dir, else $OPSAMPLE_SESSION_DIR.
std::optional<std::string> chosen_directory(const std::optional<std::string>& option);
// Where `opctl` keeps its sessions if none is chosen.
std::string control_directory();
// Where reports look if none is chosen, in order.
std::vector<std::string> report_directories();

std::string session_file_name(std::string_view name);
std::string session_path(std::string_view directory, std::string_view name);
// Throws unless a session may be saved under this name.
void check_session_name(std::string_view name);
// The names of the sessions in a folder, sorted.
std::vector<std::string> list_sessions(const std::string& directory);

}  // namespace opsample
