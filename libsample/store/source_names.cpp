#include "libsample/store/source_names.h"

#include <algorithm>
#include <array>

#include "libsample/base/format.h"
#include "libsample/store/session_paths.h"

namespace opsample {

bool is_system_code(std::string_view image_path) {
  constexpr auto kFolders = std::to_array<std::string_view>(
      {"/usr/", "/bin/", "/sbin/", "/lib/", "/lib64/", "/snap/", "/nix/store/"});
  return !image_path.starts_with("/usr/local/") && !image_path.starts_with("/usr/src/") &&
         std::ranges::any_of(kFolders, [&](auto folder) { return image_path.starts_with(folder); });
}

std::string kept_source_name(const ImageIdentity& build, std::string_view recorded) {
  return fmt::format("{}/{}.{}{}", kImagesFolder,
                     build.content_hash.empty() ? build.build_id : build.content_hash,
                     hash_of_text(recorded), kSourceSuffix);
}

}  // namespace opsample
