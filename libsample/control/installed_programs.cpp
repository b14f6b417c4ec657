#include "libsample/control/installed_programs.h"

#include <filesystem>

#include "libsample/base/child.h"
#include "libsample/base/error.h"

namespace opsample {

namespace fs = std::filesystem;

std::string find_helper(const std::string& name, const std::string& build_folder) {
  const fs::path here = program_directory();
  const fs::path installed = OPSAMPLE_PKGLIBEXECDIR;
  for (const fs::path& folder : {here / installed.lexically_relative(OPSAMPLE_BINDIR),
                                 here / ".." / build_folder, here, installed}) {
    if (const auto path = find_program((folder / name).lexically_normal())) return *path;
  }
  throw Error("cannot find {}/{}; install opsample again", installed.native(), name);
}

std::optional<std::string> find_opreport() {
  const auto beside = find_program(program_directory() + "/opreport");
  return beside ? beside : find_program(program_directory() + "/../opreport/opreport");
}

}  // namespace opsample
