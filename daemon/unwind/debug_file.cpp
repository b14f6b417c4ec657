#include "daemon/unwind/debug_file.h"

#include <filesystem>

#include "daemon/images/safe_lookup.h"
#include "libsample/base/byte_reader.h"
#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/elf/image_identity.h"

namespace opsample {

std::optional<ElfFile> find_file_with_debug_frame(const ElfFile& image, const std::string& path) {
  constexpr std::int64_t kLargestToCheck = 256 << 20;
  constexpr std::uint64_t kLongestLink = 4096;
  const std::filesystem::path system_folder = "/usr/lib/debug";
  const std::string id = image.build_id();
  const auto link = image.section(".gnu_debuglink");
  const std::string_view linked = link && link->header.sh_size < kLongestLink ? link->bytes() : "";

  const auto if_right = [&](Fd file) -> std::optional<ElfFile> {
    auto elf = ElfFile::open(std::move(file));
    if (!elf || !elf->section(".debug_frame")) return std::nullopt;
    // Anyone may put a file beside a program in /tmp.
    const struct stat status = elf->file().status();
    if (status.st_uid != 0 && status.st_uid != image.file().status().st_uid) return std::nullopt;
    const bool is_right =
        !id.empty()
            ? elf->build_id() == id
            : status.st_size <= kLargestToCheck &&
                  checksum_of(elf->file()) ==
                      ByteReader(linked.substr(linked.size() - 4), image.byte_order()).number(4);
    return is_right ? std::move(elf) : std::nullopt;
  };

  if (id.size() > 2) {
    const std::string name = fmt::format(".build-id/{}/{}.debug", id.substr(0, 2), id.substr(2));
    if (auto found = if_right(open_regular(system_folder / name))) return found;
  }
  if (linked.size() <= 4 || !path.starts_with('/')) return std::nullopt;
  const std::string_view name = base_name(ByteReader(linked).c_string());
  const std::filesystem::path own = std::filesystem::path(path).parent_path();
  for (const auto& folder : {own, own / ".debug", system_folder / own.relative_path()}) {
    const Fd handle = safe_walk(open_directory("/"), (folder / name).native(), {});
    if (auto found = handle ? if_right(reopen_regular(handle)) : std::nullopt) return found;
  }
  return std::nullopt;
}

}  // namespace opsample
