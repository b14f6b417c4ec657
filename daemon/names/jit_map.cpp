#include "daemon/names/jit_map.h"

#include <algorithm>

#include "libsample/base/error.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

constexpr std::uint64_t kLargestMap = std::uint64_t{1} << 30;
constexpr std::uint64_t kMostSteps = 100'000'000;
constexpr std::uint64_t kMostBytes = 64 << 20;
constexpr std::uint64_t kBytesOfAClaim = 64;
constexpr std::uint64_t kBlockSize = 32 << 10;
constexpr std::size_t kLongestLine = kLongestSymbolName + 64;

std::optional<std::uint64_t> parse_hex(std::string_view word) {
  if (word.starts_with("0x") || word.starts_with("0X")) word.remove_prefix(2);
  return parse_integer<std::uint64_t>(word, 16);
}

// Nothing for a line that is blank or garbled.
std::optional<SymbolRow> parse_line(std::string_view line, ImageId image) {
  const auto start = parse_hex(take_word(line));
  const auto size = parse_hex(take_word(line));
  if (!start || !size || *start + *size < *start) return std::nullopt;
  return SymbolRow{image, FileOffset{*start}, *size, std::string(trim(line))};
}

std::string_view without_mark(std::string_view line) {
  return line.substr(line.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

// Of the first and the last bytes before `end`.
std::size_t fingerprint_of(const Fd& map, std::uint64_t end) {
  const std::uint64_t size = std::min<std::uint64_t>(end, 1024);
  std::string bytes(2 * size, '\0');
  read_at(map, 0, std::span(bytes).first(size));
  read_at(map, end - size, std::span(bytes).last(size));
  return std::hash<std::string>()(bytes);
}

}  // namespace

void JitMapFilter::add_address(FileOffset address) {
  if (bytes_ > kMostBytes || !claims_.try_emplace(address).second) return;
  bytes_ += kBytesOfAClaim;
  new_addresses_.insert(address);
}

// Most runtimes append to their map, but Java writes all of it anew.
bool JitMapFilter::has_only_grown(const Fd& map, const FileStamp& stamp) const {
  const FileStamp& before = progress_.stamp;
  return stamp == before || (stamp.device == before.device && stamp.inode == before.inode &&
                             stamp.size > before.size &&
                             fingerprint_of(map, progress_.end()) == progress_.fingerprint);
}

void JitMapFilter::index(const std::optional<SymbolRow>& line, bool is_blank, std::uint64_t next) {
  std::vector<Block>& blocks = progress_.blocks;
  if (blocks.empty() || blocks.back().to - blocks.back().from >= kBlockSize)
    blocks.push_back({progress_.end(), progress_.end()});
  Block& block = blocks.back();
  block.to = next;
  ++progress_.lines;
  if (line) {
    block.lowest = std::min(block.lowest, line->offset);
    block.highest = std::max(block.highest, line->offset + line->size);
  } else if (!is_blank && progress_.garbled++ == 0) {
    progress_.first_garbled = progress_.lines;
  }
}

std::string JitMapFilter::read(const Fd& map, bool is_final, ImageId image,
                               std::vector<SymbolRow>& symbols) {
  const FileStamp stamp = FileStamp::of(map.status());
  const auto size = static_cast<std::uint64_t>(stamp.size);
  if (size == 0) return {};
  if (size > kLargestMap) return "is larger than 1 GiB, and was not read";
  if (!has_only_grown(map, stamp)) progress_ = {};

  std::uint64_t steps = 0;
  const auto offer = [&](std::string_view text) {
    std::optional<SymbolRow> line = parse_line(without_mark(text), image);
    if (line && !line->name.empty() && steps <= kMostSteps && bytes_ <= kMostBytes &&
        claim(*line, steps)) {
      symbols.push_back(*line);
      bytes_ += line->name.size();
    }
    return line;
  };
  const auto is_blank = [](std::string_view text) { return trim(without_mark(text)).empty(); };
  for (const Block& block : progress_.blocks) {
    const auto inside = new_addresses_.lower_bound(block.lowest);
    if (inside == new_addresses_.end() || *inside >= block.highest) continue;
    for_each_line_in(map, block.from, block.to, kLongestLine,
                     [&](std::string_view text, std::uint64_t /*next*/) { offer(text); });
  }
  new_addresses_.clear();
  const std::string unfinished = for_each_line_in(
      map, progress_.end(), size, kLongestLine,
      [&](std::string_view text, std::uint64_t next) { index(offer(text), is_blank(text), next); });
  progress_.fingerprint = fingerprint_of(map, progress_.end());
  progress_.stamp = stamp;

  const bool ends_garbled = is_final && !offer(unfinished) && !is_blank(unfinished);
  const std::uint64_t garbled = progress_.garbled + (ends_garbled ? 1 : 0);
  const std::uint64_t first_garbled =
      progress_.garbled > 0 ? progress_.first_garbled : progress_.lines + 1;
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
