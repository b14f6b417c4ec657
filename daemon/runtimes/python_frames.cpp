#include "daemon/runtimes/python_frames.h"

#include <algorithm>
#include <cstring>

#include "daemon/images/safe_lookup.h"
#include "daemon/runtimes/python_code.h"

namespace opsample {
namespace {

constexpr std::size_t kBytesOfGeneration = 16 << 20;
constexpr std::size_t kBytesOfStamp = 32;
constexpr std::size_t kBytesOfCode = 1024;  // without its texts and lines

DescribedCode stand_in_for_python(std::string name) {
  return {{.language = Language::kPython, .name = std::move(name)}, {{}}};
}

bool has_same_lines(const DescribedCode& one, const DescribedCode& other) {
  return std::ranges::equal(one.lines, other.lines, [](const auto& a, const auto& b) {
    return a.offset == b.offset && a.line == b.line;
  });
}

// From 3.13, a frame of this code waits under each `__init__` to check what it returns.
bool is_shim(const CodeObjectRow& code) {
  return code.name == "__init__" && code.file == code.name;
}

}  // namespace

PythonFrames::PythonFrames(ImageFiles& files)
    : files_(files),
      skipped_caller_{.range = {},
                      .image = make_bucket(ImageKind::kUnknown, std::string(kSkippedCallerName),
                                           "the native stack was cut there")},
      unknown_(make_code(stand_in_for_python("[unknown Python code]"))),
      outer_frames_(make_code(stand_in_for_python("[outer Python frames]"))) {}

PythonFrames::Code PythonFrames::make_code(DescribedCode object) {
  const auto image =
      make_image(ImageKind::kCode, object.row.file.empty() ? "[python]" : object.row.file);
  const auto shared = std::make_shared<const DescribedCode>(std::move(object));
  image->describe = [shared] { return *shared; };
  return {{.range = {}, .image = image}, shared};
}

std::optional<Question> PythonFrames::examine(const Mapping& mapping, Tid mapped_by) {
  if (kernel_stamps_.empty() || mapping.image->row.kind != ImageKind::kElf) return std::nullopt;
  auto& answer = interpreters_[mapping.image];
  if (!answer) {
    answer = files_.read(mapping, mapped_by, Urgency::kUrgent, [](Fd file) {
      return unless_reading_fails([&] {
        const auto elf = ElfFile::open(std::move(file));
        return elf ? identify_python(*elf) : std::nullopt;
      });
    });
  }
  return answer->is_settled() ? std::nullopt : std::optional<Question>(*answer);
}

const PythonInterpreter* PythonFrames::interpreter_in(const Mapping& mapping) {
  if (mapping.image->row.kind != ImageKind::kElf) return nullptr;
  const auto& answer = interpreters_[mapping.image];
  const std::optional<PythonInterpreter>* found = answer ? answer->get() : nullptr;
  return found != nullptr && found->has_value() ? &found->value() : nullptr;
}

bpf::PythonRuntime PythonFrames::runtime_of(const Process& process) {
  bpf::PythonRuntime runtime{};
  process.mappings.for_each([&](const Mapping& mapping) {
    const PythonInterpreter* python = interpreter_in(mapping);
    // An executable that has its own comes first, and its symbols win.
    if (python == nullptr || runtime.interpreters != 0) return;
    const std::uint64_t into = python->evaluation_loop.front().start - mapping.offset;
    if (into >= mapping.range.size()) return;
    runtime = python->runtime;
    runtime.interpreters += raw(mapping.range.start + into);
    runtime.code_type += raw(mapping.range.start + into);
  });
  return runtime;
}

void PythonFrames::add(const PythonCodeSeen& seen) {
  if (newer_.bytes > kBytesOfGeneration) {
    older_ = std::exchange(newer_, {});
    std::ranges::fill(kernel_stamps_, 0);
  }
  DescribedCode object = decode_python_code(*seen.contents);
  const std::tuple name(object.row.name, object.row.file, object.row.first_line);
  const auto [entry, is_new] = newer_.by_name.try_emplace(name);
  std::shared_ptr<const Code>& code = entry->second;
  if (const auto old = older_.by_name.find(name); is_new && old != older_.by_name.end())
    code = old->second;
  const bool is_known = code && has_same_lines(*code->object, object);
  if (is_new || !is_known) {
    newer_.bytes += kBytesOfCode + 3 * (object.row.name.size() + object.row.file.size()) +
                    object.lines.size() * sizeof(CodeLineRow);
  }
  if (!is_known) code = std::make_shared<const Code>(make_code(std::move(object)));
  if (newer_.by_stamp.insert_or_assign(seen.stamp, code).second) newer_.bytes += kBytesOfStamp;
}

const PythonFrames::Code& PythonFrames::code_with(PythonStamp stamp) {
  for (const Generation* generation : {&newer_, &older_}) {
    const auto known = generation->by_stamp.find(stamp);
    if (known != generation->by_stamp.end()) return *known->second;
  }
  if (!kernel_stamps_.empty()) kernel_stamps_[raw(stamp) % kernel_stamps_.size()] = 0;
  return unknown_;
}

bool PythonFrames::is_in_evaluation_loop(CodeLocation place) {
  const PythonInterpreter* python = interpreter_in(*place.mapping);
  return python != nullptr &&
         std::ranges::any_of(python->evaluation_loop, [&](const Range<FileOffset>& part) {
           return part.contains(place.offset);
         });
}

void PythonFrames::add_group(std::span<const bpf::PythonFrame>& frames,
                             std::vector<CodeLocation>& callers) {
  for (bool is_over = false; !is_over && !frames.empty(); frames = frames.subspan(1)) {
    const bpf::PythonFrame& frame = frames.front();
    is_over = frame.is_entry != 0;
    const Code& code = frame.stamp == 0 ? outer_frames_ : code_with(PythonStamp{frame.stamp});
    if (is_shim(code.object->row)) continue;
    // A line's instructions share one frame, so that there are fewer stacks.
    const auto next = std::ranges::upper_bound(code.object->lines, FileOffset{frame.offset}, {},
                                               &CodeLineRow::offset);
    callers.push_back({&code.mapping, std::prev(next)->offset});
  }
}

// The Python frames come in groups, one for each native call of the evaluation loop, and `is_entry`
// marks the last frame of a group. Both stacks are gone through from the innermost frame, and each
// group is put in as the callers of the next native frame that is in the loop.
void PythonFrames::insert(const KernelWalk& walk, CodeLocation sampled, CallChain& chain) {
  frames_.resize(walk.python_frames.size() / sizeof(bpf::PythonFrame));
  std::memcpy(frames_.data(), walk.python_frames.data(), walk.python_frames.size());
  if (walk.has_more_python_frames) {
    frames_.back().is_entry = 0;
    frames_.push_back({});
  }
  frames_.back().is_entry = 1;
  const auto groups = std::ranges::count(frames_, 1U, &bpf::PythonFrame::is_entry);
  const auto is_loop = [this](CodeLocation place) { return is_in_evaluation_loop(place); };
  auto loops = std::ranges::count_if(chain.callers, is_loop) + (is_loop(sampled) ? 1 : 0);

  // A call of the loop has no Python frame while it is starting or returning. So if a complete
  // stack has one more call than there are groups, the innermost call gets none.
  const bool is_whole = chain.ending == StackEnding::kWhole;
  bool skips_next = is_whole && !walk.has_more_python_frames && loops == groups + 1;
  std::span<const bpf::PythonFrame> rest = frames_;
  const auto add_frames_of = [&](CodeLocation place) {
    if (!is_loop(place)) return;
    --loops;
    if (std::exchange(skips_next, false)) return;
    add_group(rest, chain.callers);
    while (is_whole && loops == 0 && !rest.empty()) add_group(rest, chain.callers);
  };
  native_.swap(chain.callers);
  chain.callers.clear();
  add_frames_of(sampled);
  for (const CodeLocation& caller : native_) {
    chain.callers.push_back(caller);
    add_frames_of(caller);
  }
  // Python's own chain goes on where the native one was cut.
  const CodeLocation last = chain.callers.empty() ? sampled : chain.callers.back();
  if (!rest.empty() && last.mapping->image->row.kind != ImageKind::kCode)
    chain.callers.push_back({&skipped_caller_});
  while (!is_whole && !rest.empty()) add_group(rest, chain.callers);
}

}  // namespace opsample
