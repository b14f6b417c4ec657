#include "agent/lines_record.h"

#include <jvmticmlr.h>

#include <algorithm>

#include "agent/jitdump_writer.h"
#include "agent/records.h"

namespace opsample::agent {
namespace {

// The rest of a method that needs more than this goes without lines.
constexpr std::size_t kLargestLinesRecord = 4 << 20;

struct InlineFrame {
  MethodCatalog::Method method;
  std::uint32_t line;

  bool operator==(const InlineFrame& other) const {
    return method.id == other.method.id && line == other.line;
  }
};

std::span<const PCStackInfo> places_in(const void* compile_info) {
  const auto* header = static_cast<const jvmtiCompiledMethodLoadRecordHeader*>(compile_info);
  while (header != nullptr && header->kind != JVMTI_CMLR_INLINE_INFO) header = header->next;
  if (header == nullptr) return {};
  const auto* inlining = reinterpret_cast<const jvmtiCompiledMethodLoadInlineRecord*>(header);
  return {inlining->pcinfo, static_cast<std::size_t>(inlining->numpcs)};
}

// Appends entries, and leaves out those that would repeat the frames of the offset before.
class EntryWriter {
 public:
  EntryWriter(Bytes& record, MethodCatalog& catalog) : record_(record), catalog_(catalog) {}

  std::uint32_t count() const { return count_; }

  void add(std::uint32_t offset, const PCStackInfo& place) {
    read_frames(place);
    if (frames_.size() == 0) return add_unknown(offset);
    if (std::ranges::equal(frames_.items(), previous_.items())) return;
    std::uint32_t depth = 0;
    for (const InlineFrame& frame : frames_.items()) {
      add_entry({offset, depth, frame.line}, depth == 0 ? "" : catalog_.name(frame.method),
                depth == 0 ? "" : catalog_.file(frame.method));
      ++depth;
    }
    previous_.shrink_to(0);
    previous_.append(frames_.items());
  }

  void add_unknown(std::uint32_t offset) {
    add_entry({offset, 0, 0}, "", "");
    previous_.shrink_to(0);
  }

 private:
  // The JVM has the innermost first. A method that can't be named is charged to the line that
  // calls it, with all that it calls.
  void read_frames(const PCStackInfo& place) {
    frames_.shrink_to(0);
    for (jint index = place.numstackframes - 1; index >= 0; --index) {
      const auto method = catalog_.find(place.methods[index]);
      if (!method) return;
      frames_.push_back({*method, catalog_.line(*method, place.bcis[index])});
    }
  }

  void add_entry(const LineEntry& entry, std::string_view name, std::string_view file) {
    append_value(record_, entry);
    append_terminated(record_, name);
    append_terminated(record_, file);
    ++count_;
  }

  Bytes& record_;
  MethodCatalog& catalog_;
  Buffer<InlineFrame> frames_;
  Buffer<InlineFrame> previous_;
  std::uint32_t count_ = 0;
};

}  // namespace

void make_lines_record(Bytes& record, MethodCatalog& catalog, const MethodCatalog::Method& method,
                       std::span<const char> code, const void* compile_info) {
  append_value(record, LinesRecord{});
  append_terminated(record, catalog.file(method));

  // HotSpot gives the address at which the instructions of a place end. So each place starts where
  // the one before it ends, and what follows the last, such as stubs for calls, has no line.
  EntryWriter entries(record, catalog);
  std::uint32_t start = 0;
  for (const PCStackInfo& place : places_in(compile_info)) {
    const std::ptrdiff_t end = static_cast<const char*>(place.pc) - code.data();
    if (end > std::ssize(code) || record.size() > kLargestLinesRecord) break;
    if (end <= static_cast<std::ptrdiff_t>(start)) continue;
    entries.add(start, place);
    start = static_cast<std::uint32_t>(end);
  }
  if (start < code.size()) entries.add_unknown(start);

  const LinesRecord head{.prefix = {RecordId::kLines, static_cast<std::uint32_t>(record.size()), 0},
                         .address = address_of(code.data()),
                         .first_line = catalog.line(method, 0),
                         .entry_count = entries.count()};
  if (record.is_whole()) std::memcpy(record.items().data(), &head, sizeof head);
}

}  // namespace opsample::agent
