#include "daemon/runtimes/compiled_code.h"

#include "daemon/images/safe_lookup.h"
#include "libsample/base/clock.h"

namespace opsample {
namespace {

// Samples wait for a jitdump to be read only if it has grown within this time. A quieter file is
// read at this interval, in the background.
constexpr Nanoseconds kQuietTime = std::chrono::seconds(1);
// The limit on that wait. It holds up the samples of all processes, and one process can write
// faster than its file is read.
constexpr Nanoseconds kLongestDelay = std::chrono::milliseconds(500);
constexpr Nanoseconds kLagOfJvm = std::chrono::milliseconds(250);

// For one more function or stray. No process may take it all.
bool has_room(std::size_t of_process, std::size_t of_all) {
  return of_all < CompiledCode::kMostFunctions && of_process < CompiledCode::kMostFunctions / 4;
}

FileOffset as_offset(RuntimeAddress address) { return FileOffset{raw(address)}; }

MonotonicTime earliest_time_of(const JitEvent& event) {
  return event.may_be_late ? event.time - kLagOfJvm : event.time;
}

}  // namespace

CompiledCode::CompiledCode(Openers& openers)
    : openers_(openers),
      ambiguous_{.range = {},
                 .image = make_bucket(ImageKind::kAnonymous, "anon (replaced)",
                                      "generated code that was replaced before its runtime's "
                                      "jitdump said so")} {}

CompiledCode::Dump& CompiledCode::dump_of(const Process& process) {
  const Image& image = *process.jitdump;
  Dump& dump = dumps_[image.jitdump.get()];
  if (!dump.handle) {
    dump.image = process.jitdump;
    dump.handle = image.jitdump;
    dump.device = image.mapped_as.device;
    dump.scanner = std::make_shared<JitdumpScanner>(bytes_of_positions_);
    dump.grew = now_;
  }
  return dump;
}

std::optional<Question> CompiledCode::catch_up(const Process& process) {
  Dump& dump = dump_of(process);
  go_on(dump);
  if (now_ - dump.grew > kQuietTime) return std::nullopt;
  if (dump.asked < now_ || dump.is_due) begin_reading(dump);
  if (!dump.reading || dump.reading->is_settled() || monotonic_now() - now_ > kLongestDelay)
    return std::nullopt;
  return *dump.reading;
}

CodeLocation CompiledCode::locate(const Process& process, CodeLocation place) {
  const Image& image = *place.mapping->image;
  if (image.row.kind != ImageKind::kAnonymous || image.is_opaque) return place;
  Dump& dump = dump_of(process);
  if (dump.sampled != now_) go_on(dump);
  dump.sampled = now_;
  if (!dump.anonymous.image) dump.anonymous = {.range = {}, .image = place.mapping->image};

  const RuntimeAddress address{raw(place.offset)};
  auto function = dump.functions.upper_bound(address);
  if (function != dump.functions.begin() && (--function)->second.range.contains(address)) {
    SampledFunction& sampled = sampled_part_of(dump, function->second);
    const FileOffset offset{address - function->first};
    sampled.places[offset].add({now_, now_});
    return {&sampled.mapping, offset};
  }
  if (place.mapping->image != dump.anonymous.image) return place;
  if (!has_room(dump.strays.size(), strays_) && !dump.strays.contains(address)) return place;
  Stray& stray = stray_at(dump, address);
  if (stray.was_corrected) return {&ambiguous_};
  stray.times = {stray.times ? stray.times->first : now_, now_};
  return place;
}

CompiledCode::SampledFunction& CompiledCode::sampled_part_of(const Dump& dump, Function& function) {
  if (!function.sampled) {
    const auto image = make_image(ImageKind::kCode, dump.anonymous.image->row.path);
    image->mapped_as.device = dump.device;
    image->describe = [scanner = dump.scanner, handle = dump.handle, entry = function.entry,
                       range = function.loaded_at] {
      return scanner->read_code(checked(reopen_regular(*handle)), entry, range);
    };
    function.sampled =
        std::make_unique<SampledFunction>(SampledFunction{{.range = {}, .image = image}});
  }
  return *function.sampled;
}

CompiledCode::Stray& CompiledCode::stray_at(Dump& dump, RuntimeAddress address) {
  const auto [entry, is_new] = dump.strays.try_emplace(address);
  strays_ += is_new ? 1 : 0;
  return entry->second;
}

void CompiledCode::begin_reading(Dump& dump) {
  if (dump.reading) return;
  dump.is_due = false;
  if (dump.events.size() > JitdumpScanner::kMostEvents) return;
  dump.asked = monotonic_now();
  dump.reading = openers_.ask(Lane::of_device(dump.device), Urgency::kUrgent,
                              [scanner = dump.scanner, handle = dump.handle] {
                                return scanner->read_on(checked(reopen_regular(*handle)));
                              });
}

void CompiledCode::go_on(Dump& dump) {
  if (const auto* reading = dump.reading ? dump.reading->get() : nullptr) {
    if (!reading->events.empty()) dump.grew = dump.asked;
    dump.is_due |= reading->has_more;
    dump.events.insert(dump.events.end(), reading->events.begin(), reading->events.end());
    dump.reading.reset();
  }
  for (; !dump.events.empty() && dump.events.front().time <= now_; dump.events.pop_front())
    apply(dump, dump.events.front());
}

void CompiledCode::apply(Dump& dump, const JitEvent& event) {
  Function function{event.range, event.range, event.entry};
  if (event.moved_from) {
    const auto old = dump.functions.find(*event.moved_from);
    const bool is_known = old != dump.functions.end();
    function.loaded_at = is_known ? old->second.loaded_at : Range<RuntimeAddress>{};
    function.entry = is_known ? old->second.entry : JitEntry{};
    if (is_known) remove(dump, old, event);
  }
  if (event.range.size() == 0) return;
  auto next = dump.functions.lower_bound(event.range.start);
  if (next != dump.functions.begin() && std::prev(next)->second.range.end > event.range.start)
    --next;
  while (next != dump.functions.end() && next->first < event.range.end) remove(dump, next++, event);
  if (function.loaded_at.size() != event.range.size()) return;
  if (!has_room(dump.functions.size(), functions_)) return;
  ++functions_;
  adopt_strays(dump,
               dump.functions.emplace_hint(next, event.range.start, std::move(function))->second,
               earliest_time_of(event));
}

// The record may have come late, so that samples taken after the event were charged to the function
// that it removes. An offset that was sampled only after the event becomes a stray, for the new
// function to adopt. One with samples that may be from both sides can't be split, and is moved to
// "anon (replaced)".
void CompiledCode::remove(Dump& dump, Functions::iterator function, const JitEvent& event) {
  if (const auto& sampled = function->second.sampled) {
    for (const auto& [offset, times] : sampled->places) {
      if (times.last < earliest_time_of(event)) continue;
      if (times.first < event.time) {
        corrections_.push_back({sampled->mapping, offset, ambiguous_, {}});
        continue;
      }
      const RuntimeAddress address = function->first + raw(offset);
      corrections_.push_back({sampled->mapping, offset, dump.anonymous, as_offset(address)});
      std::optional<SampleTimes>& stray = stray_at(dump, address).times;
      if (stray) {
        stray->add(times);
      } else {
        stray = times;
      }
    }
  }
  dump.functions.erase(function);
  --functions_;
}

// Moves to a newly reported function the samples at its addresses that were taken before its record
// was read. An address that was also sampled before `since` held other code then, and is left
// alone.
void CompiledCode::adopt_strays(Dump& dump, Function& function, MonotonicTime since) {
  for (auto entry = dump.strays.lower_bound(function.range.start);
       entry != dump.strays.end() && entry->first < function.range.end; ++entry) {
    auto& [address, stray] = *entry;
    if (!stray.times || stray.times->first < since) continue;
    SampledFunction& sampled = sampled_part_of(dump, function);
    const FileOffset offset{address - function.range.start};
    sampled.places[offset] = *stray.times;
    corrections_.push_back({dump.anonymous, as_offset(address), sampled.mapping, offset});
    stray = {.was_corrected = true};
  }
}

void CompiledCode::read_all() {
  for (auto& [handle, dump] : dumps_) dump.is_due = true;
}

bool CompiledCode::is_up_to_date() {
  bool is_done = true;
  for (auto& [handle, dump] : dumps_) {
    go_on(dump);
    if (dump.is_due) begin_reading(dump);
    is_done &= !dump.reading || (dump.reading->is_settled() && !dump.reading->is_answered());
  }
  return is_done;
}

void CompiledCode::tidy() {
  for (auto entry = dumps_.begin(); entry != dumps_.end();) {
    Dump& dump = entry->second;
    go_on(dump);
    // A runtime empties its buffer as it exits, and its image goes some seconds after that.
    const bool is_over = dump.image.expired();
    if (is_over && !std::exchange(dump.has_had_last_reading, true)) dump.is_due = true;
    const bool may_be_behind = dump.sampled > dump.grew;
    if (dump.is_due || (!is_over && may_be_behind && now_ - dump.asked > kQuietTime))
      begin_reading(dump);
    const bool is_done = is_over && !dump.reading;
    if (is_done) {
      functions_ -= dump.functions.size();
      strays_ -= dump.strays.size();
    }
    entry = is_done ? dumps_.erase(entry) : std::next(entry);
  }
}

}  // namespace opsample
