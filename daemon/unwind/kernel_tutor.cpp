#include "daemon/unwind/kernel_tutor.h"

#include <algorithm>

namespace opsample {
namespace {

using namespace std::chrono_literals;

// A token bucket limits how fast unwind rules are uploaded. Without it, a workload with more hot
// code than the BPF cache holds would have the same blocks evicted and uploaded without end.
constexpr double kMostBlocksAtOnce = 8192;
constexpr double kBlocksASecond = 200;
constexpr auto kKeepIdlePupil = 30s;
// How long a withdrawn mapping's addresses stay blocked. Samples there come as stack copies
// meanwhile, so a process that keeps remapping one address has few stacks cut short by stale rules.
constexpr auto kKeepWithdrawn = 5s;

bool is_generated_code(const Mapping& mapping) {
  return mapping.image->row.kind == ImageKind::kAnonymous;
}

// Whether the two mappings give the same unwind rule for every address that both cover.
bool unwind_alike(const Mapping& one, const Mapping& other) {
  if (is_generated_code(one) || is_generated_code(other)) {
    return is_generated_code(one) == is_generated_code(other) &&
           static_cast<bool>(one.trampolines) == static_cast<bool>(other.trampolines);
  }
  return one.image == other.image &&
         raw(one.offset) - raw(one.range.start) == raw(other.offset) - raw(other.range.start);
}

RuleNumber add_fixed_rule(KernelTables& kernel, const UnwindRule& rule,
                          const Architecture& architecture, __u32 more_flags) {
  bpf::Rule compiled = compile_rule(rule, architecture).value_or(bpf::Rule{});
  compiled.flags |= more_flags;
  return kernel.number_of(compiled);
}

}  // namespace

KernelTutor::KernelTutor(const BpfMaps& maps, const Architecture& architecture,
                         UnwindTables& tables)
    : kernel_(maps),
      architecture_(architecture),
      tables_(tables),
      for_generated_code_(
          add_fixed_rule(kernel_, frame_pointer_rule(architecture), architecture, 0)),
      for_trampolines_(add_fixed_rule(kernel_, frameless_rule(architecture, 8), architecture,
                                      bpf::kHoldsOnlyForCallers)),
      blocks_allowed_(kMostBlocksAtOnce) {}

void KernelTutor::teach(const KernelWalk& walk, const Process& process, Tid tid,
                        std::span<const CodeLocation> places, const bpf::PythonRuntime& python) {
  Pupil& pupil = pupils_[walk.process];
  const bool is_new = pupil.lessons.empty();
  pupil.used = now_;
  bool has_news = std::exchange(pupil.ignored_since, std::nullopt) || !kernel_.has(walk.process);
  has_news |= std::exchange(pupil.python, python).interpreters != python.interpreters;
  const Mapping* last = nullptr;
  const auto teach_place = [&](CodeLocation place) {
    if (teach_rules(place, tid) && std::exchange(last, place.mapping) != place.mapping)
      has_news |= add_lesson(pupil, *place.mapping);
  };
  std::ranges::for_each(places, teach_place);
  // A new process mostly runs code that others have run, so upload at once all its mappings of
  // images that already have rules in the kernel.
  if (is_new) {
    process.mappings.for_each([&](const Mapping& mapping) {
      if (numbers_[mapping.image] != ImageNumber{}) has_news |= add_lesson(pupil, mapping);
    });
  }
  if (has_news) tell_kernel(walk.process, pupil);
}

// Uploads the unwind rules of the block of code around `place`, unless they are there already or
// the rate limit is reached. Returns whether the kernel can unwind through that mapping at all.
bool KernelTutor::teach_rules(CodeLocation place, Tid tid) {
  const Mapping& mapping = *place.mapping;
  if (is_generated_code(mapping)) return mapping.range.size() > 0;
  const ImageKind kind = mapping.image->row.kind;
  if ((kind != ImageKind::kElf && kind != ImageKind::kVdso) ||
      !KernelTables::can_hold(mapping.offset + mapping.range.size())) {
    return false;
  }
  ImageNumber& number = numbers_[mapping.image];
  if (number != ImageNumber{} && (kernel_.rule_at(number, place.offset) || blocks_allowed_ < 1))
    return true;
  const UnwindTable* table = tables_.of(mapping, tid).table;
  if (table == nullptr || &table->architecture() != &architecture_) return false;
  if (number == ImageNumber{}) number = last_number_ = ImageNumber{raw(last_number_) + 1};
  --blocks_allowed_;
  kernel_.add_block(number, place.offset, *table);
  return true;
}

bool KernelTutor::withdraw(Lesson& lesson) {
  if (lesson.withdrawn) return false;
  lesson.withdrawn = monotonic_now();
  return true;
}

// Lessons must not overlap. Overlapping ones that unwind like `mapping` are merged with it into one
// range. Any other is withdrawn, and `mapping` is not added while a withdrawn lesson overlaps it.
bool KernelTutor::add_lesson(Pupil& pupil, const Mapping& mapping) {
  std::vector<Lesson>& lessons = pupil.lessons;
  const auto first =
      std::ranges::upper_bound(lessons, mapping.range.start, {},
                               [](const Lesson& lesson) { return lesson.mapping.range.end; });
  auto last = first;
  bool has_withdrawn = false;
  bool is_free = true;
  Mapping whole = mapping;
  for (; last != lessons.end() && last->mapping.range.start < mapping.range.end; ++last) {
    if (!unwind_alike(last->mapping, mapping)) has_withdrawn |= withdraw(*last);
    is_free &= !last->withdrawn;
    last->used = now_;
    whole.range = {std::min(whole.range.start, last->mapping.range.start),
                   std::max(whole.range.end, last->mapping.range.end)};
  }
  if (!is_free || whole.range.size() >> 32 != 0) return has_withdrawn;
  if (last - first == 1 && first->mapping.range == whole.range) return false;
  whole.offset = mapping.offset - (mapping.range.start - whole.range.start);
  lessons.insert(lessons.erase(first, last), {std::move(whole), now_});
  return true;
}

// Rewrites the process's entry in the BPF map. That holds a fixed number of mappings, so the least
// recently used ones are withdrawn to make the rest fit.
void KernelTutor::tell_kernel(ProcessKey process, Pupil& pupil) {
  std::vector<Lesson*> current;
  for (Lesson& lesson : pupil.lessons) {
    if (!lesson.withdrawn) current.push_back(&lesson);
  }
  while (current.size() > bpf::kMappingsInProcess) {
    const auto oldest = std::ranges::min_element(current, {}, &Lesson::used);
    withdraw(**oldest);
    current.erase(oldest);
  }
  std::vector<bpf::CodeMapping> mappings;
  for (const Lesson* lesson : current) {
    const Mapping& mapping = lesson->mapping;
    bpf::CodeMapping& entry = mappings.emplace_back(bpf::CodeMapping{
        raw(mapping.range.start), 0, static_cast<__u32>(mapping.range.size()), bpf::kNoRule});
    if (is_generated_code(mapping)) {
      entry.rule = raw(mapping.trampolines ? for_trampolines_ : for_generated_code_);
    } else {
      entry.place = KernelTables::place_of(numbers_[mapping.image], mapping.offset);
    }
  }
  kernel_.set_mappings(process, mappings, pupil.python);
}

std::optional<Range<RuntimeAddress>> KernelTutor::confirm(ProcessKey process,
                                                          const Mapping& mapping,
                                                          RuntimeAddress address) {
  const auto known = pupils_.find(process);
  if (known == pupils_.end()) return std::nullopt;
  Pupil& pupil = known->second;
  const auto lesson = std::ranges::upper_bound(
      pupil.lessons, address, {}, [](const Lesson& other) { return other.mapping.range.end; });
  if (lesson == pupil.lessons.end() || !lesson->mapping.range.contains(address))
    return std::nullopt;
  pupil.used = lesson->used = now_;
  if (unwind_alike(lesson->mapping, mapping)) {
    return Range<RuntimeAddress>{std::max(lesson->mapping.range.start, mapping.range.start),
                                 std::min(lesson->mapping.range.end, mapping.range.end)};
  }
  if (withdraw(*lesson)) tell_kernel(process, pupil);
  return std::nullopt;
}

void KernelTutor::ignore(ProcessKey process) {
  Pupil& pupil = pupils_[process];
  if (pupil.ignored_since && kernel_.has(process)) return;
  pupil.ignored_since = pupil.used = now_;
  kernel_.ignore(process);
}

void KernelTutor::tidy(MonotonicTime now) {
  blocks_allowed_ =
      std::min(blocks_allowed_ + kBlocksASecond * in_seconds(now - now_), kMostBlocksAtOnce);
  if (std::exchange(now_, now) == MonotonicTime{}) {
    for (auto& [process, pupil] : pupils_) pupil.used = now;
  }
  if (now - swept_ < 1s) return;
  swept_ = now;
  kernel_.set_clock(now);
  numbers_.forget_gone();
  for (auto& [process, pupil] : pupils_) {
    // Ignoring a process expires: it may have looked like an outsider only because its fork record
    // was lost, and be tracked by now.
    const bool gets_new_chance = pupil.ignored_since && now - *pupil.ignored_since > kKeepWithdrawn;
    if (gets_new_chance || now - pupil.used > kKeepIdlePupil) {
      kernel_.forget(process);
      pupil.ignored_since.reset();
      std::ranges::for_each(pupil.lessons, withdraw);
    }
    std::erase_if(pupil.lessons, [&](const Lesson& lesson) {
      return lesson.withdrawn && now - *lesson.withdrawn > kKeepWithdrawn;
    });
  }
  absl::erase_if(pupils_, [&](const auto& entry) {
    const bool is_done = entry.second.lessons.empty() && !entry.second.ignored_since;
    if (is_done) kernel_.forget(entry.first);
    return is_done;
  });
}

}  // namespace opsample
