#include "libsample/control/heap_address.h"

#include <filesystem>

#include "libsample/base/format.h"
#include "libsample/elf/image_identity.h"

namespace opsample {

std::string heap_socket_of(const std::string& session_folder) {
  constexpr std::size_t kDigits = 16;
  return "opsample-heap-" + hash_of_text(std::filesystem::weakly_canonical(session_folder).native())
                                .substr(0, kDigits);
}

std::string heap_address(uid_t daemons_user, std::uint64_t distance, const std::string& socket) {
  return fmt::format("{}:{}:{}", daemons_user, distance, socket);
}

}  // namespace opsample
