#include "daemon/names/jit_namer.h"

#include <algorithm>
#include <csignal>

#include "daemon/images/safe_lookup.h"
#include "libsample/base/clock.h"
#include "libsample/base/error.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

constexpr int kRestPerReading = 33;  // so that all maps together take 3% of a CPU
constexpr Nanoseconds kMostCredit = 200ms;
constexpr Nanoseconds kAssumedFirstCost = 10ms;
constexpr Nanoseconds kLagOfFileTimes = 10ms;  // a tick of the kernel's clock, at most

// Anyone can write in /tmp, and a dead process's map stays there.
std::string reason_to_distrust(const struct stat& map, const JitMapLocation& location) {
  if (location.user && map.st_uid != *location.user && (map.st_uid != 0 || map.st_nlink != 1)) {
    return "belongs to another user than its process, and was not read";
  }
  if (FileStamp::of(map).modified < location.process_started)
    return "is older than its process, and was not read; remove it";
  if (location.program_ended &&
      FileStamp::of(map).modified + kLagOfFileTimes >= location.program_ended->load())
    return "may be that of another program, which the process went on to run, and was not read";
  return {};
}

}  // namespace

struct JitNamer::Reader {
  JitMapFilter filter;
  std::vector<SymbolRow> symbols;  // they outlast a reading that fails half-way

  Reading read(const JitMapLocation& location, ImageId image, bool is_last) {
    const Nanoseconds began = read_clock(CLOCK_THREAD_CPUTIME_ID);
    const Pid pid = location.running_as;
    const bool is_final = is_last || pid == Pid{} || (::kill(raw(pid), 0) != 0 && errno == ESRCH);
    const std::string name = fmt::format("perf-{}.map", raw(location.named_after));
    const Fd handle =
        safe_handle(location.folder ? location.folder->get() : AT_FDCWD,
                    location.folder ? name : "/tmp/" + name, {main_thread_of(pid)}, O_NOFOLLOW);
    const Fd map = handle ? checked(reopen_regular(handle)) : Fd();
    if (!map) return {.cpu_time = read_clock(CLOCK_THREAD_CPUTIME_ID) - began};

    std::string problem = reason_to_distrust(checked_status(map), location);
    if (problem.empty()) problem = filter.read(map, is_final, image, symbols);
    if (problem.empty() && !location.user) problem = "could not be checked against the recording";
    if (!problem.empty()) problem = fmt::format("/tmp/{} {}", name, problem);
    return {std::exchange(symbols, {}), std::move(problem),
            read_clock(CLOCK_THREAD_CPUTIME_ID) - began};
  }
};

void JitNamer::watch(ImageId id, const ImagePtr& image) {
  owner_.check();
  if (!image->jit_map || image->is_opaque) return;
  Watched watched{image->row, image, *image->jit_map, std::make_shared<Reader>()};
  watched.row.id = id;
  watched.last_cost = kAssumedFirstCost;
  images_.emplace(id, std::move(watched));
}

void JitNamer::add_frames(const std::vector<FrameRow>& frames) {
  if (images_.empty()) return;
  for (const FrameRow& frame : frames) {
    if (const auto watched = images_.find(frame.image); watched != images_.end())
      watched->second.new_addresses.push_back(frame.offset);
  }
}

void JitNamer::read_some() {
  take_readings();
  const MonotonicTime now = monotonic_now();
  credit_ =
      std::min(credit_ + (now - std::exchange(credited_, now)) / kRestPerReading, kMostCredit);
  // An image goes some seconds after its process, and so after its last sample.
  for (auto& [id, watched] : images_) {
    if (watched.image.expired()) begin_reading(watched);
  }
  // A reading is paid for when it begins, by what the one before it cost.
  auto next = images_.upper_bound(last_turn_);
  for (std::size_t left = images_.size(); left > 0 && credit_ > 0ns; --left, ++next) {
    if (next == images_.end()) next = images_.begin();
    last_turn_ = next->first;
    begin_reading(next->second);
  }
}

void JitNamer::read_all() {
  for (auto& [id, watched] : images_) watched.is_due = true;
}

bool JitNamer::is_up_to_date() {
  take_readings();
  bool is_done = true;
  for (auto& [id, watched] : images_) {
    if (watched.is_due) begin_reading(watched);
    if (watched.reading) {
      is_done &= watched.reading->is_settled() && !watched.reading->is_answered();
    } else if (watched.is_due) {
      is_done &= watched.location.is_settled() && !watched.location.is_answered();
    }
  }
  return is_done;
}

void JitNamer::begin_reading(Watched& watched) {
  const auto* location = watched.location.get();
  if (watched.reading || watched.has_had_last_reading || location == nullptr) return;
  watched.is_due = false;
  watched.has_had_last_reading = watched.image.expired() || !*location;
  if (!*location) return;
  for (const FileOffset address : std::exchange(watched.new_addresses, {}))
    watched.reader->filter.add_address(address);
  credit_ -= watched.last_cost;
  watched.reading = openers_.ask(
      Lane::of_perf_map((*location)->running_as), Urgency::kBackground,
      [reader = watched.reader, where = **location, id = watched.row.id,
       is_last = watched.has_had_last_reading] { return reader->read(where, id, is_last); });
}

void JitNamer::take_readings() {
  owner_.check();
  for (auto entry = images_.begin(); entry != images_.end();) {
    Watched& watched = entry->second;
    if (Reading* reading = watched.reading ? watched.reading->get() : nullptr) {
      credit_ += std::exchange(watched.last_cost, reading->cpu_time) - reading->cpu_time;
      std::ranges::move(reading->symbols, std::back_inserter(names_.symbols));
      if (reading->problem && *reading->problem != watched.row.problem) {
        watched.row.problem = std::move(*reading->problem);
        names_.images.push_back(watched.row);
      }
      watched.reading.reset();
    }
    entry =
        watched.has_had_last_reading && !watched.reading ? images_.erase(entry) : std::next(entry);
  }
}

void JitNamer::collect(Batch& batch) {
  take_readings();
  batch.append(std::exchange(names_, {}));
}

void JitNamer::forget() {
  images_.clear();
  names_ = {};
}

}  // namespace opsample
