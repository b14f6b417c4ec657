#include "daemon/sources/live/live_images.h"

#include "daemon/sources/image_names.h"
#include "daemon/sources/live/jit_location.h"
#include "daemon/sources/live/proc_files.h"

namespace opsample {
namespace {

constexpr std::uint64_t kLargestVdso = 1 << 20;
constexpr auto kHoldWhileFailing = std::chrono::seconds(3);
// Samples wait while a new anonymous mapping is checked for trampolines. Node and Java map code all
// the time, so the checks stop for a process after this many have found none.
constexpr int kMostVainLooksForTrampolines = 16;

// The last arena is checked too, since other code may have merged with them.
Trampolines read_trampolines(Range<RuntimeAddress> range, Tid tid) {
  const auto seen_at = [&](RuntimeAddress arena) {
    return Trampolines::recognise(range.start,
                                  read_memory(tid, {arena, arena + Trampolines::kTellingBytes}));
  };
  const Trampolines first = seen_at(range.start);
  return first && first == seen_at(range.end - Trampolines::kArenaSize) ? first : Trampolines{};
}

}  // namespace

ImageLookup LiveImages::look_up(const Mapping& mapping, const MappedFile& file, Pid pid, Tid tid,
                                std::optional<WallTime> mapped) {
  const WallTime time = mapped ? *mapped : wall_now();
  if (is_anonymous(file.path)) return look_up_anonymous(mapping.range, pid, tid, time);
  if (file.path == kVdsoPath) return look_up_vdso(mapping.range, pid, tid);
  if (is_named_as_jitdump(file.path)) {
    const auto find = [files = files_, file, range = mapping.range, tid] {
      return files->identify_jitdump(file, range, tid);
    };
    return {openers().ask(Lane::of_device(file.device), Urgency::kUrgent, find), file.path};
  }
  if (!file.path.starts_with('/'))
    return {Answer(files_->unidentified(file.path, "code that the kernel provides, with no file"))};
  return {openers().ask(Lane::of_device(file.device), Urgency::kUrgent,
                        [files = files_, file, range = mapping.range, tid, mapped] {
                          return files->identify(file, range, tid, mapped);
                        }),
          file.path,
          // Some compilers write their code through a second mapping of a memfd.
          file.path.starts_with("/memfd:") ? anonymous(pid, tid, file.path, time) : nullptr};
}

ImageLookup LiveImages::look_up_anonymous(Range<RuntimeAddress> range, Pid pid, Tid tid,
                                          WallTime time) {
  ImageLookup lookup{Answer(anonymous(pid, tid, "", time))};
  int& looks = anonymous_[{pid, ""}].looks_since_trampolines;
  if (Trampolines::may_fill(range) && looks < kMostVainLooksForTrampolines) {
    ++looks;
    lookup.trampolines = openers().ask(Lane::of(pid), Urgency::kUrgent,
                                       [range, tid] { return read_trampolines(range, tid); });
  }
  return lookup;
}

ImageLookup LiveImages::look_up_vdso(Range<RuntimeAddress> range, Pid pid, Tid tid) {
  if (ImagePtr own = vdsos_->native(range.start)) return {Answer(std::move(own))};
  const auto read = [vdsos = vdsos_, range, tid] {
    return vdsos->with_contents(range.size() <= kLargestVdso ? read_memory(tid, range) : "");
  };
  return {openers().ask(Lane::of(pid), Urgency::kUrgent, read), std::string(kVdsoPath)};
}

void LiveImages::apply(const ImageLookup& lookup, Mapping& mapping) {
  const ImagePtr* found = lookup.answer.get();
  if (lookup.if_no_program && (found == nullptr || (*found)->row.kind == ImageKind::kUnknown)) {
    mapping.image = lookup.if_no_program;
  } else if (found != nullptr) {
    mapping.image = *found;
  } else {
    mapping.image = make_image(ImageKind::kElf, without_deleted_suffix(lookup.path),
                               why_unanswered(lookup.answer));
    stand_ins_.push_back({mapping.image, lookup.answer});
  }
  if (mapping.image->row.kind == ImageKind::kAnonymous)
    mapping.offset = FileOffset{raw(mapping.range.start)};
  const Trampolines* trampolines = lookup.trampolines ? lookup.trampolines->get() : nullptr;
  if (trampolines != nullptr && *trampolines) {
    mapping.trampolines = *trampolines;
    anonymous_[{mapping.image->owner, ""}].looks_since_trampolines = 0;
  }
}

void LiveImages::report_late_answers(RecordSink& sink) {
  ImagesAnswered answered;
  std::erase_if(stand_ins_, [&](const StandIn& stand_in) {
    const ImagePtr mapped = stand_in.image.lock();
    const ImagePtr* found = stand_in.answer.get();
    if (mapped && found != nullptr) answered.replacements.emplace_back(mapped, *found);
    return !mapped || found != nullptr;
  });
  if (!answered.replacements.empty()) sink.add({monotonic_now(), std::move(answered)});
}

ImageFiles::Open LiveImages::opener_of(const Mapping& mapping, Tid mapped_by) {
  const Image& image = *mapping.image;
  if (image.row.kind == ImageKind::kVdso) return vdsos_->opener_of(image);
  if (image.row.kind != ImageKind::kElf || !image.row.problem.empty()) return nullptr;
  // The handle is taken now: the file may have been deleted by the time that its turn comes.
  return [files = files_, mapping, mapped_by, handle = files_->handle_of(image),
          first_try = std::optional<MonotonicTime>()]() mutable {
    // Work that keeps failing must not keep a dead mount from being unmounted.
    if (!first_try) first_try = monotonic_now();
    if (monotonic_now() - *first_try > kHoldWhileFailing) handle = nullptr;
    return files->open(mapping, mapped_by, handle);
  };
}

ImagePtr LiveImages::anonymous(Pid pid, Tid tid, const std::string& path, WallTime time) {
  GeneratedCode& known = anonymous_[{pid, path}];
  if (ImagePtr image = known.image.lock()) return image;
  const auto image = make_anonymous_image(pid, path);
  known = {image, time, std::make_shared<std::atomic<WallTime>>(WallTime::max())};
  image->jit_map = openers().ask(Lane::of_perf_map(pid), Urgency::kUrgent,
                                 [pid, tid, ended = known.program_ended] {
                                   auto location = find_jit_map(pid, tid);
                                   if (location) location->program_ended = ended;
                                   return location;
                                 });
  return image;
}

auto LiveImages::generated_code_of(Pid pid) -> std::pair<Generated::iterator, Generated::iterator> {
  return {anonymous_.lower_bound({pid, ""}), anonymous_.lower_bound({Pid{raw(pid) + 1}, ""})};
}

void LiveImages::saw_exec(Pid pid, WallTime time) {
  const auto [first, last] = generated_code_of(pid);
  for (auto entry = first; entry != last; ++entry) {
    // A mapping of the new program's may have been read first, from another CPU's ring.
    const GeneratedCode& code = entry->second;
    if (code.program_ended && code.first_mapped <= time) *code.program_ended = time;
  }
  anonymous_.erase(first, last);
}

ImagePtr LiveImages::saw_fork(Pid parent, Pid child, WallTime time) {
  const auto [first_stale, last_stale] = generated_code_of(child);
  anonymous_.erase(first_stale, last_stale);
  const auto [first, last] = generated_code_of(parent);
  return first == last ? nullptr : anonymous(child, main_thread_of(child), "", time);
}

void LiveImages::tidy() {
  std::erase_if(anonymous_, [](const auto& entry) { return entry.second.image.expired(); });
  if (!tidied_.is_settled()) return;
  tidied_ = openers().ask({Lane::Kind::kHousekeeping}, Urgency::kUrgent, [files = files_] {
    files->tidy();
    return true;
  });
}

}  // namespace opsample
