#include "daemon/names/jit_map.h"

#include "libsample/base/error.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

constexpr std::uint64_t kLargestMap = std::uint64_t{1} << 30;
constexpr std::uint64_t kMostSteps = 100'000'000;
constexpr std::uint64_t kMostBytes = 64 << 20;
constexpr std::uint64_t kBytesOfAClaim = 64;
constexpr std::size_t kLongestLine = kLongestSymbolName + 64;

std::optional<std::uint64_t> parse_hex(std::string_view word) {
  if (word.starts_with("0x") || word.starts_with("0X")) word.remove_prefix(2);
  return parse_integer<std::uint64_t>(word, 16);
}

}  // namespace

void JitMapFilter::add_address(FileOffset address) {
  if (bytes_ <= kMostBytes && claims_.try_emplace(address).second) bytes_ += kBytesOfAClaim;
}

std::string JitMapFilter::read(const Fd& map, bool is_final, ImageId image,
                               std::vector<SymbolRow>& symbols) {
  const auto bytes = static_cast<std::uint64_t>(map.status().st_size);
  if (bytes == 0) return {};
  if (bytes > kLargestMap) return "is larger than 1 GiB, and was not read";
  std::uint64_t number = 0;
  std::uint64_t steps = 0;
  std::uint64_t garbled = 0;
  std::uint64_t first_garbled = 0;
  SymbolRow row{.image = image};
  const auto read_line = [&](std::string_view line) {
    if (++number == 1 && line.starts_with(kByteOrderMark))
      line.remove_prefix(kByteOrderMark.size());
    if (trim(line).empty() || steps > kMostSteps || bytes_ > kMostBytes) return;
    const auto start = parse_hex(take_word(line));
    const auto size = parse_hex(take_word(line));
    const std::string_view name = trim(line);
    if (!start || !size || *start + *size < *start) {
      if (garbled++ == 0) first_garbled = number;
      return;
    }
    row.offset = FileOffset{*start};
    row.size = *size;
    row.name = name;
    if (name.empty() || !claim(row, steps)) return;
    symbols.push_back(row);
    bytes_ += name.size();
  };
  const std::string unfinished = for_each_line(map, kLongestLine, read_line);
  if (is_final) read_line(unfinished);
  if (steps > kMostSteps) return "has too many overlapping lines, and was read only in part";
  if (bytes_ > kMostBytes)
    return "has over 64 MiB of sampled names and addresses, and is read no more";
  if (garbled == 0) return {};
  return fmt::format("has {} that {} not `START SIZE name`, the first at line {}",
                     counted(garbled, "line"), garbled == 1 ? "is" : "are", first_garbled);
}

bool JitMapFilter::claim(const SymbolRow& line, std::uint64_t& steps) {
  bool is_news = false;
  std::optional<std::size_t> hash;
  for (auto entry = claims_.lower_bound(line.offset);
       entry != claims_.end() && entry->first - line.offset < line.size; ++entry, ++steps) {
    Claim& claim = entry->second;
    if (!hash) hash = std::hash<std::string>{}(line.name);
    if (claim.is_ambiguous || claim.name_hash == hash) continue;
    claim = {hash, claim.name_hash.has_value()};
    is_news = true;
  }
  return is_news;
}

}  // namespace opsample
