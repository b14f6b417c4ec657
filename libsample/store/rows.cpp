#include "libsample/store/rows.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <span>

#include "libsample/base/error.h"

namespace opsample {
namespace {

constexpr auto kImageKinds = std::to_array<std::string_view>(
    {"elf", "vdso", "kernel", "module", "bpf", "anonymous", "unknown", "excluded"});
constexpr auto kLossCauses = std::to_array<std::string_view>(
    {"ring_full", "hardware", "throttled", "store_failed", "tracking", "unsampled", "expired"});
constexpr auto kStackEndings = std::to_array<std::string_view>(
    {"whole", "copy_too_small", "depth_limit", "no_unwind_info", "overload", "not_captured",
     "untouched_page", "frame_pointer", "aged", "skid"});

template <class Enum>
Enum find_word(std::span<const std::string_view> words, std::string_view text) {
  const auto found = std::ranges::find(words, text);
  if (found == words.end()) throw Error("the session is damaged: it holds the word '{}'", text);
  return static_cast<Enum>(found - words.begin());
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

std::string_view to_text(ImageKind kind) { return kImageKinds.at(raw(kind)); }
std::string_view to_text(LossCause cause) { return kLossCauses.at(raw(cause)); }
std::string_view to_text(StackEnding ending) { return kStackEndings.at(raw(ending)); }

void from_text(std::string_view text, ImageKind& kind) {
  kind = find_word<ImageKind>(kImageKinds, text);
}

void from_text(std::string_view text, LossCause& cause) {
  cause = find_word<LossCause>(kLossCauses, text);
}

void from_text(std::string_view text, StackEnding& ending) {
  ending = find_word<StackEnding>(kStackEndings, text);
}

std::size_t Batch::size() const {
  return images.size() + processes.size() + threads.size() + frames.size() + stacks.size() +
         symbols.size() + counts.size() + running.size();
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
  move_to_end(slices, later.slices);
  move_to_end(counts, later.counts);
  move_to_end(running, later.running);
  move_to_end(losses, later.losses);
}

}  // namespace opsample
