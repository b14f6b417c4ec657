#include "daemon/names/jit_namer.h"

#include <algorithm>
#include <csignal>
#include <set>

#include "daemon/images/safe_lookup.h"
#include "libsample/base/error.h"

namespace opsample {
namespace {

constexpr int kRestPerReading = 50;  // so that maps take at most 2% of a CPU each

// Anyone can write in /tmp, and a dead process's map stays there.
std::string reason_to_distrust(const struct stat& map, const JitMapPlace& place) {
  if (place.user && map.st_uid != *place.user && (map.st_uid != 0 || map.st_nlink != 1)) {
    return "belongs to another user than its process, and was not read";
  }
  if (FileStamp::of(map).modified < place.process_started)
    return "is older than its process, and was not read; remove it";
  return {};
}

}  // namespace

void JitNamer::watch(const ImageRow& row, const JitMapPlace& place) {
  images_.emplace(row.id, Watched{row, place});
}

void JitNamer::name_frames(Batch& batch, bool at_once, const std::vector<ImageId>& finished) {
  if (images_.empty()) return;
  for (const FrameRow& frame : batch.frames) {
    const auto watched = images_.find(frame.image);
    if (watched == images_.end()) continue;
    watched->second.filter.add_address(frame.offset);
    watched->second.has_new_addresses = true;
  }
  const std::set over(finished.begin(), finished.end());
  for (auto& [id, watched] : images_) {
    const bool is_over = over.contains(id);
    const Pid pid = watched.place.running_as;
    if (at_once || is_over || monotonic_now() >= watched.next_reading) {
      read_map(watched, is_over || pid == Pid{} || (::kill(raw(pid), 0) != 0 && errno == ESRCH),
               batch);
    }
  }
  for (const ImageId id : finished) images_.erase(id);
}

void JitNamer::read_map(Watched& watched, bool is_final, Batch& batch) {
  const JitMapPlace& place = watched.place;
  const std::string name = fmt::format("perf-{}.map", raw(place.named_after));
  const Fd map = reopen_regular(safe_handle(place.folder ? place.folder->get() : AT_FDCWD,
                                            place.folder ? name : "/tmp/" + name,
                                            {main_thread_of(place.running_as)}, O_NOFOLLOW));
  if (!map) return;
  const struct stat status = map.status();
  if (!watched.has_new_addresses && FileStamp::of(status) == watched.stamp &&
      is_final == watched.was_final)
    return;
  watched.has_new_addresses = false;
  watched.stamp = FileStamp::of(status);
  watched.was_final = is_final;

  const MonotonicTime start = monotonic_now();
  std::string problem = reason_to_distrust(status, place);
  if (problem.empty()) problem = watched.filter.read(map, is_final, watched.row.id, batch.symbols);
  if (problem.empty() && !place.user) problem = "could not be checked against the recording";
  watched.next_reading = start + kRestPerReading * (monotonic_now() - start);

  if (!problem.empty()) problem = fmt::format("/tmp/{} {}", name, problem);
  if (problem == watched.row.problem) return;
  watched.row.problem = std::move(problem);
  batch.images.push_back(watched.row);
}

}  // namespace opsample
