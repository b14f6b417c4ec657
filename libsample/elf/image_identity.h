#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "libsample/base/file.h"

namespace opsample {

// What tells one build from another. A path never does.
struct ImageIdentity {
  std::string build_id;                     // in hex; empty if the file has none
  std::string content_hash;                 // SHA-256, in hex; empty if it is not known
  std::optional<std::uint32_t> checksum{};  // CRC-32: no identity, but it shows damage far sooner

  bool is_known() const { return !build_id.empty() || !content_hash.empty(); }
  // Whether the file is this build, stripped or not. Never true of an unknown identity.
  bool matches(const Fd& file) const;
};

bool is_elf(const Fd& file);
std::string build_id_of(const Fd& file);
// These three throw if the file can't be read to its end.
std::string content_hash_of(const Fd& file);
std::uint32_t checksum_of(const Fd& file);
// Both, from one reading, whose parts `visit` sees too. A file that has the checksum of `likely` is
// taken for that, and is not hashed; one that hasn't is read again from its start.
using PartVisitor = std::function<void(std::uint64_t offset, std::string_view part)>;
ImageIdentity contents_of(const Fd& file, const ImageIdentity& likely = {},
                          const PartVisitor& visit = {});
std::string hash_of_text(std::string_view text);
bool is_content_hash(std::string_view text);
// perf.data pads or cuts every build ID to 20 bytes.
bool same_build_id(std::string_view recorded, std::string_view actual);

// Empty if the kernel has none.
std::string running_kernel_build_id();

}  // namespace opsample
