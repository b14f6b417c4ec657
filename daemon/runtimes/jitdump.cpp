#include "daemon/runtimes/jitdump.h"

#include <algorithm>
#include <array>

#include "libsample/base/byte_reader.h"
#include "libsample/base/clock.h"
#include "libsample/base/text.h"

namespace opsample {
namespace {

constexpr std::uint32_t kJitdumpMagic = 0x4a695444;
constexpr std::uint64_t kLargestJitCode = 64 << 20;
constexpr std::size_t kLargestKeptCode = 256 << 10;
constexpr std::size_t kLargestLinesRecord = 4 << 20;
constexpr std::size_t kLongestJitName = 4096;
constexpr std::string_view kJavaPrefix = "Java:";

enum JitRecordId : std::uint32_t { kCodeLoad, kCodeMove, kDebugInfo, kInlinedLines = 256 };

struct JitHeader {
  std::uint32_t magic, version, size, machine, padding, pid;
  std::uint64_t time, flags;
};

struct JitPrefix {
  std::uint32_t id, size;
  std::uint64_t time;
};

// Followed by the name and the code.
struct JitLoad {
  std::uint32_t pid, tid;
  RuntimeAddress vma, address;
  std::uint64_t size, index;
};

struct JitMove {
  std::uint32_t pid, tid;
  RuntimeAddress vma, from, to;
  std::uint64_t size, index;
};

std::string bytes_at(const Fd& file, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(read_at(file, offset, bytes));
  return bytes;
}

Range<RuntimeAddress> range_of_jit_code(RuntimeAddress start, std::uint64_t size) {
  const bool is_sane = raw(start) != 0 && size <= kLargestJitCode && start + size >= start;
  return is_sane ? Range<RuntimeAddress>{start, start + size} : Range<RuntimeAddress>{};
}

std::string_view take_name(ByteReader& reader) {
  return reader.c_string().substr(0, kLongestJitName);
}

std::string without_url_scheme(std::string_view file) {
  constexpr std::string_view kScheme = "file://";
  if (!file.starts_with(kScheme)) return std::string(file);
  std::string path;
  for (std::size_t i = kScheme.size(); i < file.size(); ++i) {
    const auto escaped =
        file[i] == '%' ? parse_integer<std::uint8_t>(file.substr(i + 1, 2), 16) : std::nullopt;
    path += escaped ? static_cast<char>(*escaped) : file[i];
    if (escaped) i += 2;
  }
  return path;
}

// V8's names are like "JS:*total /srv/app.js:12:5", where the sign after the colon is the tier.
// Returns whether it is one of those.
bool read_v8_name(std::string_view text, CodeObjectRow& row) {
  constexpr auto kKinds =
      std::to_array<std::string_view>({"JS", "Function", "LazyCompile", "Script", "Eval"});
  const std::string_view kind = text.substr(0, text.find(':'));
  if (kind == text || std::ranges::count(kKinds, kind) == 0) return false;
  text.remove_prefix(kind.size() + 1);
  text.remove_prefix(std::min(text.find_first_not_of("~^+*'"), text.size()));
  // The column comes last, and the line before it.
  for (int numbers = 0; numbers < 2; ++numbers) {
    const std::size_t colon = text.rfind(':');
    const auto number = colon == std::string_view::npos
                            ? std::nullopt
                            : parse_integer<std::uint32_t>(text.substr(colon + 1));
    if (!number) break;
    row.first_line = *number;
    text = text.substr(0, colon);
  }
  // Both the name and the file may have spaces.
  std::size_t space = std::min({text.find(" /"), text.find(" file://"), text.find(" node:")});
  if (space == std::string_view::npos) space = std::min(text.rfind(' '), text.size());
  row.language = Language::kJavaScript;
  row.name = space == 0 ? "(anonymous)" : text.substr(0, space);
  row.file = without_url_scheme(text.substr(std::min(space + 1, text.size())));
  return true;
}

void read_jit_name(std::string_view text, CodeObjectRow& row) {
  if (read_v8_name(text, row)) return;
  const bool is_java = text.starts_with(kJavaPrefix);
  row.language = is_java ? Language::kJava : Language::kStub;
  row.name = text.substr(is_java ? kJavaPrefix.size() : 0);
}

struct DebugEntry {
  FileOffset offset;
  V8Position position;
  std::string_view file;
};

// V8 adds the size of the ELF header that perf puts before the code.
constexpr std::uint64_t kShiftOfV8 = 0x40;

// From node 18, V8 may write a file's name after it has freed it, with zeros in it. So a name ends
// where the next entry's address follows.
void skip_v8_file(ByteReader& record, Range<RuntimeAddress> range) {
  for (;;) {
    record.c_string();
    const RuntimeAddress next{ByteReader(record.rest()).u64() - kShiftOfV8};
    if (next >= range.start && next <= range.end) return;
  }
}

// V8's have no files.
std::vector<DebugEntry> read_debug_entries(ByteReader record, Range<RuntimeAddress> range,
                                           bool is_v8) {
  std::vector<DebugEntry> entries;
  std::string_view file;
  record.skip(sizeof(RuntimeAddress));
  for (std::uint64_t left = record.u64(); left > 0; --left) {
    const RuntimeAddress address{record.u64() - (is_v8 ? kShiftOfV8 : 0)};
    const auto position = record.read<V8Position>();
    if (!is_v8) {
      if (const auto name = take_name(record); name != "\xff") file = name;  // else as before
    } else if (left > 1) {
      skip_v8_file(record, range);
    }
    if (range.contains(address))
      entries.push_back({FileOffset{address - range.start}, position, file});
  }
  return entries;
}

std::vector<V8Position> positions_of(const std::vector<DebugEntry>& entries) {
  std::vector<V8Position> positions(entries.size());
  std::ranges::transform(entries, positions.begin(), &DebugEntry::position);
  return positions;
}

void add_lines(const std::vector<DebugEntry>& entries, DescribedCode& code) {
  std::size_t bytes_of_files = 0;
  for (const auto& [offset, position, file] : entries) {
    CodeLineRow row{.offset = offset,
                    .file = std::string(file == code.row.file ? "" : file),
                    .line = position.line};
    bytes_of_files += row.file.size();
    if (bytes_of_files > kLargestLinesRecord) throw Error("its files' names take too much room");
    if (!code.lines.empty() && code.lines.back().offset == offset) code.lines.pop_back();
    if (code.lines.empty() || code.lines.back().line != row.line ||
        code.lines.back().file != row.file) {
      code.lines.push_back(std::move(row));
    }
  }
  // What comes before the first entry is the prologue.
  if (!code.lines.empty() && raw(code.lines.front().offset) > 0)
    code.lines.insert(code.lines.begin(), {.line = code.row.first_line});
}

void read_debug_info(ByteReader record, Range<RuntimeAddress> range, const V8Positions& known,
                     DescribedCode& code) {
  const bool is_v8 = code.row.language == Language::kJavaScript;
  std::vector<DebugEntry> entries = read_debug_entries(record, range, is_v8);
  if (!is_v8) {
    if (code.row.file.empty() && !entries.empty()) code.row.file = entries.front().file;
    return add_lines(entries, code);
  }
  const auto files = known.files_of(code.row, positions_of(entries));
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (files[i]) {
      entries[i].file = *files[i];
    } else {
      entries[i].position = {};
    }
  }
  add_lines(entries, code);
}

void read_inlined_lines(ByteReader record, DescribedCode& code) {
  record.skip(sizeof(RuntimeAddress));
  code.row.first_line = record.u32();
  std::uint32_t left = record.u32();
  for (code.row.file = take_name(record); left > 0; --left) {
    CodeLineRow row;
    row.offset = FileOffset{record.u32()};
    row.depth = record.u32();
    row.line = record.u32();
    row.name = take_name(record);
    row.file = take_name(record);
    code.lines.push_back(std::move(row));
  }
}

// With its prefix. Empty if it is too large.
std::string lines_record_at(const Fd& file, std::uint64_t offset) {
  const auto prefix = ByteReader(bytes_at(file, offset, sizeof(JitPrefix))).read<JitPrefix>();
  return bytes_at(file, offset, prefix.size > kLargestLinesRecord ? 0 : prefix.size);
}

void read_jit_lines(const Fd& file, std::uint64_t offset, Range<RuntimeAddress> range,
                    const V8Positions& known, DescribedCode& code) {
  try {
    const std::string bytes = lines_record_at(file, offset);
    ByteReader record(bytes);
    const auto prefix = record.read<JitPrefix>();
    if (prefix.id == kDebugInfo) read_debug_info(record, range, known, code);
    if (prefix.id == kInlinedLines) read_inlined_lines(record, code);
  } catch (const Error&) {
    code.lines.clear();  // its last line would seem to go on to the end
  }
}

bool is_v8_baseline(std::string_view name) {
  return name.starts_with("JS:^") || name.starts_with("Function:^") ||
         name.starts_with("LazyCompile:^") || name.starts_with("Script:^") ||
         name.starts_with("Eval:^");
}

void add_v8_baseline(const Fd& file, const JitEvent& event, V8Positions& known) {
  try {
    const std::string name =
        bytes_at(file, event.entry.load + sizeof(JitPrefix) + sizeof(JitLoad), kLongestJitName);
    CodeObjectRow function;
    read_v8_name(name.c_str(), function);
    const std::string bytes = lines_record_at(file, event.entry.lines);
    ByteReader record(bytes);
    record.skip(sizeof(JitPrefix));
    known.add_baseline(function, positions_of(read_debug_entries(record, event.range, true)));
  } catch (const Error&) {
    return;  // its lines stay unknown
  }
}

}  // namespace

JitdumpScanner::Reading JitdumpScanner::read_on(const Fd& file) {
  constexpr std::size_t kChunkSize = 64 << 10;
  constexpr std::size_t kMostRecords = 4 * kMostEvents;
  constexpr std::size_t kTellingBytes = sizeof(JitPrefix) + sizeof(JitLoad) + 16;  // of a name
  const auto size = static_cast<std::uint64_t>(file.status().st_size);
  const MonotonicTime now = monotonic_now();
  Reading reading;
  if (next_ == 0) {
    const std::string bytes = bytes_at(file, 0, sizeof(JitHeader));
    if (bytes.size() < sizeof(JitHeader)) return reading;
    const auto header = ByteReader(bytes).read<JitHeader>();
    // With the one flag that there is, the times are a processor's counter.
    is_broken_ = header.magic != kJitdumpMagic || header.size < sizeof header || header.flags != 0;
    next_ = header.size;
  }
  std::string chunk;
  std::uint64_t chunk_start = next_;
  for (std::size_t records = 0; !is_broken_ && next_ + sizeof(JitPrefix) <= size; ++records) {
    if (reading.events.size() == kMostEvents || records == kMostRecords) {
      reading.has_more = true;
      break;
    }
    if (next_ - chunk_start + kTellingBytes > chunk.size())
      chunk =
          bytes_at(file, chunk_start = next_, std::min<std::uint64_t>(kChunkSize, size - next_));
    ByteReader record(std::string_view(chunk).substr(next_ - chunk_start));
    if (record.rest().size() < sizeof(JitPrefix)) break;  // it has been truncated meanwhile
    const auto prefix = record.read<JitPrefix>();
    is_broken_ = prefix.size < sizeof prefix;
    if (is_broken_ || next_ + prefix.size > size) break;
    const std::size_t known = std::min(prefix.size - sizeof prefix, record.rest().size());
    JitEvent event{MonotonicTime(
        Nanoseconds(std::min<std::uint64_t>(prefix.time, now.time_since_epoch().count())))};
    if (prefix.id == kCodeLoad && known >= sizeof(JitLoad)) {
      const auto load = record.read<JitLoad>();
      event.range = range_of_jit_code(load.address, load.size);
      event.entry = {next_, lines_for_ == load.address ? std::exchange(lines_, 0) : 0};
      event.may_be_late = record.rest().starts_with(kJavaPrefix);
      if (event.entry.lines != 0 && is_v8_baseline(record.rest())) {
        add_v8_baseline(file, event, positions_);
        event.entry.lines = 0;  // its addresses are offsets in the bytecode
      }
      if (event.range.size() > 0) reading.events.push_back(event);
    } else if (prefix.id == kCodeMove && known >= sizeof(JitMove)) {
      const auto move = record.read<JitMove>();
      event.range = range_of_jit_code(move.to, move.size);
      event.moved_from = move.from;
      event.may_be_late = event.range.size() == 0;  // only the Java agent tells of freed code
      reading.events.push_back(event);
    } else if ((prefix.id == kDebugInfo || prefix.id == kInlinedLines) &&
               known >= sizeof lines_for_) {
      lines_ = next_;
      lines_for_ = record.read<RuntimeAddress>();
    }
    next_ += prefix.size;
  }
  return reading;
}

std::optional<DescribedCode> JitdumpScanner::read_code(const Fd& file, JitEntry entry,
                                                       Range<RuntimeAddress> range) const {
  constexpr std::size_t kFixedSize = sizeof(JitPrefix) + sizeof(JitLoad);
  const std::string start = bytes_at(file, entry.load, kFixedSize + kLongestJitName);
  if (start.size() < kFixedSize) return std::nullopt;
  ByteReader record(start);
  const auto prefix = record.read<JitPrefix>();
  const auto load = record.read<JitLoad>();
  if (prefix.id != kCodeLoad || range_of_jit_code(load.address, load.size) != range)
    return std::nullopt;

  DescribedCode code{{.address = load.address}};
  const std::string_view name = take_name(record);
  read_jit_name(name, code.row);
  const std::size_t code_start = kFixedSize + name.size() + 1;
  if (name.size() < kLongestJitName && load.size <= kLargestKeptCode &&
      code_start + load.size <= prefix.size) {
    code.row.code = bytes_at(file, entry.load + code_start, load.size);
  }
  if (entry.lines != 0) read_jit_lines(file, entry.lines, range, positions_, code);
  return code;
}

}  // namespace opsample
