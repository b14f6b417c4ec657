#include "libsample/control/installed_programs.h"

#include <filesystem>

#include "libsample/base/child.h"
#include "libsample/base/error.h"

namespace opsample {

namespace fs = std::filesystem;

std::string find_helper(const std::string& name) {
  const fs::path here = program_directory();
  const fs::path installed = OPSAMPLE_PKGLIBEXECDIR;
  const fs::path beside = (here / installed.lexically_relative(OPSAMPLE_BINDIR)).lexically_normal();
  for (const fs::path& folder : {beside, here / "../libexec/opsample", installed}) {
    if (const auto path = find_program((folder / name).lexically_normal())) return *path;
  }
  throw Error(
      "cannot find {}; the programs must stay beside their libexec folder, so link to them in "
      "place of copying them, or install opsample again",
      (beside / name).native());
}

std::optional<std::string> find_sibling(const std::string& name) {
  return find_program(program_directory() + "/" + name);
}

}  // namespace opsample
