#include "libsample/elf/image_identity.h"

#include <libdeflate.h>
#include <nettle/sha2.h>

#include <array>

#include "libsample/base/byte_reader.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/elf/elf_file.h"

namespace opsample {
namespace {

class Sha256 {
 public:
  Sha256() { ::sha256_init(&context_); }
  void add(std::string_view bytes) {
    ::sha256_update(&context_, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
  }
  std::string finish() {
    std::array<char, SHA256_DIGEST_SIZE> digest{};
    ::sha256_digest(&context_, digest.size(), reinterpret_cast<std::uint8_t*>(digest.data()));
    return hex_string({digest.data(), digest.size()});
  }

 private:
  sha256_ctx context_{};
};

std::uint32_t read_with_checksum(const Fd& file, const PartVisitor& visit) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) throw errno_error("cannot read a file");
  const auto size = static_cast<std::uint64_t>(status.st_size);
  std::string buffer(std::min<std::uint64_t>(size, 256 << 10), '\0');
  std::uint32_t checksum = 0;
  for (std::uint64_t offset = 0; offset < size; offset += buffer.size()) {
    buffer.resize(std::min<std::uint64_t>(buffer.size(), size - offset));
    if (read_at(file, offset, buffer) < buffer.size())
      throw Error("a file was cut short while it was being read");
    checksum = ::libdeflate_crc32(checksum, buffer.data(), buffer.size());
    if (visit) visit(offset, buffer);
  }
  return checksum;
}

}  // namespace

bool ImageIdentity::matches(const Fd& file) const {
  if (!build_id.empty()) return same_build_id(build_id, build_id_of(file));
  return !content_hash.empty() && is_elf(file) && content_hash == content_hash_of(file);
}

bool is_elf(const Fd& file) {
  std::array<char, SELFMAG> magic{};
  return std::string_view(magic.data(), read_at(file, 0, magic)) == ELFMAG;
}

std::string build_id_of(const Fd& file) {
  const auto elf = ElfFile::open(file.duplicate());
  return elf ? elf->build_id() : "";
}

std::string content_hash_of(const Fd& file) { return contents_of(file).content_hash; }

std::uint32_t checksum_of(const Fd& file) { return read_with_checksum(file, {}); }

ImageIdentity contents_of(const Fd& file, const ImageIdentity& likely, const PartVisitor& visit) {
  if (likely.checksum && read_with_checksum(file, visit) == likely.checksum) return likely;
  Sha256 hash;
  const std::uint32_t checksum =
      read_with_checksum(file, [&](std::uint64_t offset, std::string_view part) {
        hash.add(part);
        if (visit) visit(offset, part);
      });
  return {"", hash.finish(), checksum};
}

std::string hash_of_text(std::string_view text) {
  Sha256 hash;
  hash.add(text);
  return hash.finish();
}

bool is_content_hash(std::string_view text) {
  return text.size() == std::size_t{2} * SHA256_DIGEST_SIZE &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool same_build_id(std::string_view recorded, std::string_view actual) {
  constexpr std::size_t kPerfDigits = 40;
  if (recorded.size() != kPerfDigits || actual.empty()) return recorded == actual;
  std::string fitted(actual);
  fitted.resize(kPerfDigits, '0');
  return recorded == fitted;
}

std::string running_kernel_build_id() {
  const std::string notes = read_kernel_file("/sys/kernel/notes");
  const auto padded = [](std::uint64_t size) { return (size + 3) / 4 * 4; };
  for (ByteReader reader(notes); reader.rest().size() >= sizeof(GElf_Nhdr);) {
    const auto note = reader.read<GElf_Nhdr>();
    if (padded(note.n_namesz) + padded(note.n_descsz) > reader.rest().size()) break;
    const std::string_view name = reader.bytes(padded(note.n_namesz));
    const std::string_view value = reader.bytes(padded(note.n_descsz)).substr(0, note.n_descsz);
    if (note.n_type == NT_GNU_BUILD_ID && name.starts_with("GNU")) return hex_string(value);
  }
  return {};
}

}  // namespace opsample
