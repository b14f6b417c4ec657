#include "libsample/symbols/line_cache.h"

#include <libdeflate.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include <absl/container/flat_hash_map.h>

#include "libsample/base/byte_reader.h"
#include "libsample/base/cache_folder.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

namespace fs = std::filesystem;

// The magic and a CRC-32 of the rest; then LEB128 numbers. A string is its number in the order of
// first use, followed on that first use by its size and bytes.
constexpr std::string_view kMagic = "opsample lines 1\n";
constexpr std::size_t kLargestCache = 256 << 20;
constexpr off_t kSmallestWorthCaching = 8 << 20;
constexpr std::size_t kMostCaches = 64;

class Encoder {
 public:
  void number(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
    bytes += static_cast<char>(value);
  }
  void text(std::string_view text) {
    const auto [known, is_new] = numbers_.try_emplace(text, numbers_.size());
    number(known->second);
    if (!is_new) return;
    number(text.size());
    bytes += text;
  }

  std::string bytes;

 private:
  absl::flat_hash_map<std::string_view, std::size_t> numbers_;
};

std::string checksum_of(std::string_view bytes) {
  return fmt::format("{:08x}", ::libdeflate_crc32(0, bytes.data(), bytes.size()));
}

KnownLines decode(ByteReader reader, StringPool& pool) {
  if (reader.bytes(kMagic.size()) != kMagic) return {};
  if (const std::string_view checksum = reader.bytes(8); checksum != checksum_of(reader.rest()))
    return {};
  std::vector<std::string_view> strings;
  const auto text = [&] {
    const std::uint64_t number = reader.uleb128();
    if (number == strings.size()) strings.push_back(pool.intern(reader.bytes(reader.uleb128())));
    if (number >= strings.size()) throw Error("a string is missing");
    return strings[number];
  };
  const auto line = [&] {
    return SourceLine{text(), static_cast<std::uint32_t>(reader.uleb128())};
  };
  KnownLines lines;
  while (!reader.empty()) {
    InlineChain& chain = lines.try_emplace(lines.end(), ElfAddress{reader.uleb128()})->second;
    const std::uint64_t length = reader.uleb128();
    if (length > reader.rest().size()) throw Error("a chain is cut short");
    chain.resize(length);
    for (SourceFrame& frame : chain) frame = {text(), line(), line()};
  }
  return lines;
}

void remove_oldest(const fs::path& folder) {
  std::vector<std::pair<fs::file_time_type, fs::path>> caches;
  for (const auto& entry : fs::directory_iterator(folder))
    caches.emplace_back(entry.last_write_time(), entry.path());
  std::ranges::sort(caches, std::greater{});
  for (std::size_t i = kMostCaches; i < caches.size(); ++i) fs::remove(caches[i].second);
}

}  // namespace

std::string encode_lines(const KnownLines& lines) {
  Encoder encoder;
  for (const auto& [address, chain] : lines) {
    encoder.number(raw(address));
    encoder.number(chain.size());
    for (const SourceFrame& frame : chain) {
      encoder.text(frame.function);
      for (const SourceLine& line : {frame.position, frame.declared}) {
        encoder.text(line.file);
        encoder.number(line.line);
      }
    }
  }
  return fmt::format("{}{}{}", kMagic, checksum_of(encoder.bytes), encoder.bytes);
}

KnownLines load_lines(const std::string& path, StringPool& strings) {
  const Fd file = open_regular(path);
  const auto bytes = file ? read_all(file, kLargestCache) : std::nullopt;
  try {
    return bytes ? decode(ByteReader(*bytes), strings) : KnownLines{};
  } catch (const Error&) {
    return {};
  }
}

std::optional<std::string> line_cache_path(const LocatedFile& dwarf) {
  // Raised whenever the same DWARF is read to another result, so that older answers are not used.
  constexpr int kReading = 2;
  const struct stat status = dwarf.elf.file().status();
  const auto cache = user_cache_folder();
  if (status.st_size < kSmallestWorthCaching || !cache) return std::nullopt;
  const std::string& folder = *cache;
  // A debug file can be edited and keep its build ID. A session's copy is named by its contents.
  const std::string_view name = base_name(dwarf.path);
  const std::string id = dwarf.elf.build_id();
  if (is_content_hash(name)) return fmt::format("{}/lines/{}.{}", folder, name, kReading);
  if (id.empty()) return std::nullopt;
  return fmt::format("{}/lines/{}-{}-{}.{}.{}", folder, id, status.st_size, status.st_mtim.tv_sec,
                     status.st_mtim.tv_nsec, kReading);
}

void store_line_cache(const std::string& path, const KnownLines& lines) {
  const std::string partial = fmt::format("{}.{}.tmp", path, ::gettid());
  try {
    const fs::path folder = fs::path(path).parent_path();
    if (fs::create_directories(folder)) fs::permissions(folder, fs::perms::owner_all);
    write_file(partial, encode_lines(lines));
    fs::rename(partial, path);
    remove_oldest(folder);
  } catch (const std::runtime_error&) {
    ::unlink(partial.c_str());
  }
}

}  // namespace opsample
