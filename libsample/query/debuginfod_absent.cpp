// In place of debuginfod.cpp in statically linked programs. They can't load libdebuginfod, and
// linking it in would bring libcurl and a TLS library that the system's updates never reach.

#include "libsample/base/error.h"
#include "libsample/query/debuginfod.h"

namespace opsample {
namespace {

[[noreturn]] void refuse() {
  throw Error(
      "this opsample is linked statically, and has no --debuginfod; fetch the file with "
      "`debuginfod-find debuginfo PROGRAM`, copy it to a folder under the program's name, and give "
      "that with --image-path; or build opsample from source");
}

}  // namespace

struct Debuginfod::Library {};

Debuginfod::Debuginfod(const std::string& /*urls*/) { refuse(); }

Debuginfod::~Debuginfod() = default;

// NOLINTBEGIN(readability-convert-member-functions-to-static): they are declared for both builds
std::string Debuginfod::debug_file(const std::string& /*build_id*/,
                                   const std::string& /*name*/) const {
  refuse();
}

std::string Debuginfod::source_file(const std::string& /*build_id*/,
                                    const std::string& /*path*/) const {
  refuse();
}
// NOLINTEND(readability-convert-member-functions-to-static)

}  // namespace opsample
