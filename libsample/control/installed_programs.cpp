#include "libsample/control/installed_programs.h"

#include <array>
#include <filesystem>

#include "libsample/base/child.h"
#include "libsample/base/error.h"

namespace opsample {
namespace {

namespace fs = std::filesystem;

// The likeliest comes first.
std::array<fs::path, 3> helper_folders() {
  const fs::path here = program_directory();
  const fs::path installed = OPSAMPLE_PKGLIBEXECDIR;
  const fs::path beside = (here / installed.lexically_relative(OPSAMPLE_BINDIR)).lexically_normal();
  return {beside, here / "../libexec/opsample", installed};
}

}  // namespace

std::string find_helper(const std::string& name) {
  const auto folders = helper_folders();
  for (const fs::path& folder : folders) {
    if (const auto path = find_program((folder / name).lexically_normal())) return *path;
  }
  throw Error(
      "cannot find {}; the programs must stay beside their libexec folder, so link to them in "
      "place of copying them, or install opsample again",
      (folders.front() / name).native());
}

std::optional<std::string> find_helper_file(const std::string& name) {
  for (const fs::path& folder : helper_folders()) {
    const fs::path path = (folder / name).lexically_normal();
    if (std::error_code ignored; fs::is_regular_file(path, ignored)) return path;
  }
  return std::nullopt;
}

std::optional<std::string> find_sibling(const std::string& name) {
  return find_program(program_directory() + "/" + name);
}

}  // namespace opsample
