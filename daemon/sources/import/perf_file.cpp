#include "daemon/sources/import/perf_file.h"

#include <zstd.h>

#include <algorithm>
#include <memory>

#include "libsample/base/byte_reader.h"

namespace opsample {
namespace {

constexpr std::size_t kPipeHeaderSize = 16;
constexpr std::size_t kFileHeaderSize = 104;
constexpr std::uint64_t kLargestSection = 64 << 20;
constexpr std::size_t kMostEvents = 4096;
constexpr std::size_t kChunk = 1 << 20;

using Visit = std::function<void(std::string_view)>;

// The record at the front of `bytes`; nothing if it isn't all there yet.
std::optional<std::string_view> whole_record(std::string_view bytes) {
  if (bytes.size() < sizeof(perf_event_header)) return std::nullopt;
  const auto header = ByteReader(bytes).read<perf_event_header>();
  constexpr std::uint32_t kBeyondAnyType = 256;
  if (header.size < sizeof header || header.type == 0 || header.type >= kBeyondAnyType) {
    throw Error("these bytes are not a record");
  }
  if (header.size > bytes.size()) return std::nullopt;
  return bytes.substr(0, header.size);
}

// One zstd stream runs through all the compressed records, and a record may lie across two.
class Unpacker {
 public:
  void feed(std::string_view packed, const Visit& visit) {
    buffer_.resize(kChunk);
    ZSTD_inBuffer in{packed.data(), packed.size(), 0};
    for (bool may_have_more = true; in.pos < in.size || may_have_more;) {
      ZSTD_outBuffer out{buffer_.data(), buffer_.size(), held_};
      const std::size_t result = ::ZSTD_decompressStream(stream_.get(), &out, &in);
      if (::ZSTD_isError(result) != 0) throw Error("{}", ::ZSTD_getErrorName(result));
      may_have_more = out.pos == out.size;
      std::string_view rest(buffer_.data(), out.pos);
      while (const auto record = whole_record(rest)) {
        visit(*record);
        rest.remove_prefix(record->size());
      }
      held_ = rest.size();
      std::memmove(buffer_.data(), rest.data(), held_);
    }
  }

 private:
  std::unique_ptr<ZSTD_DStream, decltype(&::ZSTD_freeDStream)> stream_{::ZSTD_createDStream(),
                                                                       &::ZSTD_freeDStream};
  std::string buffer_;
  std::size_t held_ = 0;
};

// Returns how many bytes follow the record without being counted in its size.
std::uint64_t dispatch(std::string_view record, Unpacker& unpacker, const Visit& visit) {
  ByteReader reader(record);
  switch (reader.read<perf_event_header>().type) {
    case kTracingDataRecord: return reader.u32();
    case kTraceRecord: return reader.u64();
    case kCompressedRecord: unpacker.feed(reader.rest(), visit); break;
    case kPaddedCompressedRecord: unpacker.feed(reader.bytes(reader.u64()), visit); break;
    default: visit(record);
  }
  return 0;
}

}  // namespace

perf_event_attr fit_attribute(std::string_view bytes) {
  perf_event_attr attr{};
  bytes.copy(reinterpret_cast<char*>(&attr), sizeof attr);
  return attr;
}

PerfFile::PerfFile(const std::string& path) : file_(open_regular(path)) {
  if (!file_) {
    const bool is_special = errno == EMEDIUMTYPE;
    throw Error("cannot read {}: {}{}", path, open_failure(),
                is_special ? "; give one file (not `perf record --threads`), or - for a pipe" : "");
  }
  size_ = static_cast<std::uint64_t>(file_.status().st_size);
  const std::string header =
      read({0, std::min<std::uint64_t>(size_, kFileHeaderSize)}).value_or("");
  const std::string_view own_magic =
      std::endian::native == std::endian::little ? "PERFILE2" : "2ELIFREP";
  if (header.size() < kPipeHeaderSize || !header.starts_with(own_magic)) {
    if (header.size() >= kPipeHeaderSize &&
        (header.starts_with("2ELIFREP") || header.starts_with("PERFILE2"))) {
      throw Error(
          "{} was recorded in the other byte order; import it on that machine, and bring the "
          "session with oparchive",
          path);
    }
    if (header.starts_with("PERFFILE") || header.starts_with("ELIFFREP")) {
      throw Error(
          "{} has the PERFFILE format of perf before Linux 3.4, which can't be imported; record "
          "again with a newer perf, or with operf",
          path);
    }
    throw Error("{} is not a perf.data file; give one that `perf record` wrote", path);
  }
  try {
    ByteReader reader(std::string_view(header).substr(own_magic.size()));
    if (reader.u64() == kPipeHeaderSize) {
      data_ = {kPipeHeaderSize, size_ - kPipeHeaderSize};
      return;
    }
    const std::uint64_t entry_size = reader.u64();
    read_attributes(reader.read<Section>(), entry_size);
    data_ = reader.read<Section>();
    reader.skip(sizeof(Section));
    if (data_.offset > size_) throw Error("it ends before its records begin");
    // perf fills in the size, and adds the features, only when it exits in good order.
    is_unfinished_ = data_.size == 0 || data_.size > size_ - data_.offset;
    if (is_unfinished_) {
      data_.size = size_ - data_.offset;
    } else {
      read_features(reader.rest());
    }
  } catch (const Error& error) {
    throw Error("the header of {} is damaged ({}), so nothing in it can be read; record again",
                path, error.what());
  }
}

std::optional<std::string> PerfFile::read(Section section) const {
  if (section.size > kLargestSection || section.offset > size_) return std::nullopt;
  std::string bytes(section.size, '\0');
  if (read_at(file_, section.offset, bytes) != bytes.size()) return std::nullopt;
  return bytes;
}

void PerfFile::read_attributes(Section section, std::uint64_t entry_size) {
  const auto entries = read(section);
  if (!entries || entry_size < PERF_ATTR_SIZE_VER0 + sizeof(Section) ||
      section.size / entry_size > kMostEvents) {
    throw Error("its list of events is malformed");
  }
  std::uint64_t id_bytes = 0;
  for (ByteReader reader(*entries); !reader.empty();) {
    Attribute& attribute = attributes_.emplace_back();
    attribute.attr = fit_attribute(reader.bytes(entry_size - sizeof(Section)));
    const auto ids = read(reader.read<Section>());
    id_bytes += ids ? ids->size() : 0;
    if (!ids || id_bytes > size_) throw Error("an event's ids are malformed");
    for (ByteReader each(*ids); !each.empty();) attribute.ids.push_back(each.u64());
  }
}

void PerfFile::read_features(std::string_view bitmap) {
  constexpr unsigned kFeaturesOfUse = 64;
  const std::uint64_t present = ByteReader(bitmap).u64();
  std::uint64_t entry = data_.offset + data_.size;
  for (unsigned number = 0; number < kFeaturesOfUse; ++number) {
    if ((present >> number & 1) == 0) continue;
    const auto place = read({std::exchange(entry, entry + sizeof(Section)), sizeof(Section)});
    auto bytes = place ? read(ByteReader(*place).read<Section>()) : std::nullopt;
    is_unfinished_ |= !bytes;
    if (bytes) features_.push_back({number, std::move(*bytes)});
  }
}

std::optional<std::string> PerfFile::for_each_record(const Visit& visit) const {
  const std::uint64_t end = data_.offset + data_.size;
  std::uint64_t position = data_.offset;
  Unpacker unpacker;
  std::string chunk(std::min<std::uint64_t>(kChunk, data_.size), '\0');
  try {
    while (position < end) {
      std::string_view rest(
          chunk.data(), std::min<std::uint64_t>(read_at(file_, position, chunk), end - position));
      if (!whole_record(rest)) throw Error("it ends in the middle of a record");
      while (const auto record = whole_record(rest)) {
        const std::uint64_t size =
            record->size() + std::min(dispatch(*record, unpacker, visit), end);
        position += size;
        rest.remove_prefix(std::min<std::uint64_t>(size, rest.size()));
      }
    }
  } catch (const Error& error) {
    return fmt::format("at byte {} of {}: {}", position, size_, error.what());
  }
  if (is_unfinished_)
    return fmt::format("at byte {}: it is cut short, as when perf is killed", size_);
  return std::nullopt;
}

}  // namespace opsample
