#include "libsample/store/rows.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <span>

#include "libsample/base/error.h"

namespace opsample {
namespace {

template <class Enum>
using Word = std::pair<Enum, std::string_view>;

constexpr auto kUnits = std::to_array<Word<Unit>>(
    {{Unit::kEvents, "events"}, {Unit::kNanoseconds, "ns"}, {Unit::kBytes, "bytes"}});
constexpr auto kEventKinds =
    std::to_array<Word<EventKind>>({{EventKind::kSamples, "samples"},
                                    {EventKind::kWaits, "waits"},
                                    {EventKind::kWallClock, "wall_clock"},
                                    {EventKind::kAllocatedBytes, "allocated_bytes"},
                                    {EventKind::kAllocations, "allocations"},
                                    {EventKind::kLiveBytes, "live_bytes"},
                                    {EventKind::kPeakBytes, "peak_bytes"},
                                    {EventKind::kLiveBlocks, "live_blocks"},
                                    {EventKind::kSyscalls, "syscalls"},
                                    {EventKind::kDiskRequests, "disk_requests"}});
constexpr auto kTargetKinds = std::to_array<Word<TargetKind>>(
    {{TargetKind::kFile, "file"}, {TargetKind::kSocket, "socket"}, {TargetKind::kPipe, "pipe"}});
constexpr auto kImageKinds = std::to_array<Word<ImageKind>>({{ImageKind::kElf, "elf"},
                                                             {ImageKind::kVdso, "vdso"},
                                                             {ImageKind::kKernel, "kernel"},
                                                             {ImageKind::kModule, "module"},
                                                             {ImageKind::kBpf, "bpf"},
                                                             {ImageKind::kAnonymous, "anonymous"},
                                                             {ImageKind::kCode, "code"},
                                                             {ImageKind::kUnknown, "unknown"},
                                                             {ImageKind::kExcluded, "excluded"}});
constexpr auto kLanguages = std::to_array<Word<Language>>({{Language::kStub, "stub"},
                                                           {Language::kPython, "python"},
                                                           {Language::kJavaScript, "javascript"},
                                                           {Language::kJava, "java"}});
constexpr auto kLossCauses =
    std::to_array<Word<LossCause>>({{LossCause::kRingFull, "ring_full"},
                                    {LossCause::kHardware, "hardware"},
                                    {LossCause::kThrottled, "throttled"},
                                    {LossCause::kStoreFailed, "store_failed"},
                                    {LossCause::kTracking, "tracking"},
                                    {LossCause::kUnsampled, "unsampled"},
                                    {LossCause::kBpfBusy, "bpf_busy"},
                                    {LossCause::kExpired, "expired"},
                                    {LossCause::kLostFrees, "lost_frees"},
                                    {LossCause::kTooManyBlocks, "too_many_blocks"}});
constexpr auto kStackEndings =
    std::to_array<Word<StackEnding>>({{StackEnding::kWhole, "whole"},
                                      {StackEnding::kCopyTooSmall, "copy_too_small"},
                                      {StackEnding::kDepthLimit, "depth_limit"},
                                      {StackEnding::kNoUnwindInfo, "no_unwind_info"},
                                      {StackEnding::kOverload, "overload"},
                                      {StackEnding::kNotCaptured, "not_captured"},
                                      {StackEnding::kUntouchedPage, "untouched_page"},
                                      {StackEnding::kFramePointer, "frame_pointer"},
                                      {StackEnding::kAged, "aged"},
                                      {StackEnding::kSkid, "skid"},
                                      {StackEnding::kUnreadable, "unreadable"},
                                      {StackEnding::kNoRoom, "no_room"},
                                      {StackEnding::kOtherStack, "other_stack"},
                                      {StackEnding::kRemapped, "remapped"}});

template <class Enum, std::size_t Size>
std::string_view word_for(const std::array<Word<Enum>, Size>& words, Enum value) {
  return words
      .at(static_cast<std::size_t>(std::ranges::find(words, value, &Word<Enum>::first) -
                                   words.begin()))
      .second;
}

template <class Enum, std::size_t Size>
Enum meaning_of(const std::array<Word<Enum>, Size>& words, std::string_view text) {
  const auto* found = std::ranges::find(words, text, &Word<Enum>::second);
  if (found == words.end())
    throw Error("the session is damaged, or a newer opsample wrote it: it holds the word '{}'",
                text);
  return found->first;
}

template <class Row>
void move_to_end(std::vector<Row>& rows, std::vector<Row>& later) {
  if (rows.empty()) return rows.swap(later);
  std::ranges::move(later, std::back_inserter(rows));
}

template <class Row>
void replace_or_add(std::vector<Row>& rows, std::vector<Row>& later) {
  std::erase_if(rows,
                [&](const Row& row) { return std::ranges::count(later, row.id, &Row::id) > 0; });
  move_to_end(rows, later);
}

}  // namespace

std::string_view to_text(Unit unit) { return word_for(kUnits, unit); }
std::string_view to_text(EventKind kind) { return word_for(kEventKinds, kind); }
std::string_view to_text(ImageKind kind) { return word_for(kImageKinds, kind); }
std::string_view to_text(Language language) { return word_for(kLanguages, language); }
std::string_view to_text(LossCause cause) { return word_for(kLossCauses, cause); }
std::string_view to_text(StackEnding ending) { return word_for(kStackEndings, ending); }
std::string_view to_text(TargetKind kind) { return word_for(kTargetKinds, kind); }

void from_text(std::string_view text, TargetKind& kind) { kind = meaning_of(kTargetKinds, text); }
void from_text(std::string_view text, Unit& unit) { unit = meaning_of(kUnits, text); }
void from_text(std::string_view text, EventKind& kind) { kind = meaning_of(kEventKinds, text); }
void from_text(std::string_view text, ImageKind& kind) { kind = meaning_of(kImageKinds, text); }
void from_text(std::string_view text, Language& language) {
  language = meaning_of(kLanguages, text);
}
void from_text(std::string_view text, LossCause& cause) { cause = meaning_of(kLossCauses, text); }
void from_text(std::string_view text, StackEnding& ending) {
  ending = meaning_of(kStackEndings, text);
}

std::vector<EventRow> heap_events(std::uint64_t distance) {
  const auto event = [&](std::string_view name, Unit unit, EventKind kind) {
    return EventRow{.name = std::string(name), .unit = unit, .period = distance, .kind = kind};
  };
  return {event("heap-allocated", Unit::kBytes, EventKind::kAllocatedBytes),
          event("heap-allocations", Unit::kEvents, EventKind::kAllocations),
          event(kHeapLive, Unit::kBytes, EventKind::kLiveBytes),
          event("heap-peak", Unit::kBytes, EventKind::kPeakBytes)};
}

std::size_t Batch::size() const {
  constexpr std::size_t kBytesOfRow = 64;
  std::size_t code_bytes = 0;
  for (const CodeObjectRow& object : code_objects) code_bytes += object.code.size();
  return code_bytes / kBytesOfRow + images.size() + processes.size() + threads.size() +
         frames.size() + stacks.size() + symbols.size() + code_objects.size() + code_lines.size() +
         counts.size() + running.size() + heap_changes.size() + 2 * operations.size();
}

void Batch::append(Batch&& later) {
  replace_or_add(runs, later.runs);
  replace_or_add(events, later.events);
  move_to_end(images, later.images);
  move_to_end(processes, later.processes);
  move_to_end(threads, later.threads);
  move_to_end(frames, later.frames);
  move_to_end(stacks, later.stacks);
  move_to_end(symbols, later.symbols);
  move_to_end(code_objects, later.code_objects);
  move_to_end(code_lines, later.code_lines);
  move_to_end(slices, later.slices);
  move_to_end(counts, later.counts);
  move_to_end(running, later.running);
  move_to_end(losses, later.losses);
  move_to_end(heap_changes, later.heap_changes);
  move_to_end(heap_spans, later.heap_spans);
  move_to_end(targets, later.targets);
  move_to_end(operations, later.operations);
}

Application application_of(const ProcessRow& process) {
  if (process.application != ImageId{}) return {process.application, "", process.idle};
  // "kworker/0:1" and its like are one application; a slash would also cut a base name short.
  return {{}, process.name.substr(0, process.name.find('/')), process.idle};
}

}  // namespace opsample
