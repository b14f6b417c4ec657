#include "libsample/render/caveats.h"

#include <algorithm>
#include <map>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/control/installed_programs.h"
#include "libsample/profile/runtimes.h"
#include "libsample/render/labels.h"

namespace opsample {
namespace {

constexpr double kShareWorthMentioning = 1;  // percent
constexpr auto kThrottlingWorthMentioning = std::chrono::milliseconds(1);
constexpr std::size_t kMostGapsMentioned = 5;

std::string lost_amount(const Column& event, const Loss& loss) {
  if (event.row.is_of_operations())
    return counted(loss.samples,
                   event.row.kind == EventKind::kSyscalls ? "system call" : "disk request");
  return fmt::format("{} of {} ({:.1f}%)", counted(loss.samples, "sample"), event.row.name,
                     percent_of(loss.samples, event.stored + event.lost()));
}

std::string describe_full_ring(const Column& event, const Loss& loss) {
  if (event.row.is_of_heap())
    return fmt::format(
        "lost {}, so the heap's figures are too low: the daemon was behind, or not running; "
        "record with a larger --heap=SIZE",
        counted(loss.samples, "sampled allocation"));
  if (event.row.kind == EventKind::kWaits)
    return fmt::format(
        "lost the records of {} context switches, so some time is charged to the wrong state; "
        "record fewer processes",
        loss.samples);
  return fmt::format("lost {}: the kernel's ring was full; record with a larger --ring-size, or {}",
                     lost_amount(event, loss),
                     event.row.is_of_operations() ? "fewer processes" : "at a lower rate");
}

std::string describe_loss(const Column& event, LossCause cause, const Loss& loss) {
  const std::string samples = lost_amount(event, loss);
  const std::string time = format_duration(loss.duration);
  switch (cause) {
    case LossCause::kRingFull: return describe_full_ring(event, loss);
    case LossCause::kHardware:
      return fmt::format("lost {}: the PMU's driver dropped them; record at a lower rate", samples);
    case LossCause::kStoreFailed:
      return fmt::format(
          "lost {}: the session could not be written, or not fast enough; if daemon.log names no "
          "fault, record at a lower rate or with a larger --max-size",
          samples);
    case LossCause::kThrottled:
      if (loss.samples > 0)
        return fmt::format(
            "lost {}: they were due faster than the kernel could take them; record at a lower rate",
            samples);
      return fmt::format(
          "the kernel held {} back for {} because it interrupted too often; record at a lower rate",
          event.row.name, time);
    case LossCause::kTracking:
      return fmt::format(
          "records of processes and their mappings were lost for {}, so that time's samples have "
          "no image{}; give the daemon more CPU time",
          time,
          loss.samples == 0 ? "" : ", and " + samples + " may have been the command's or not");
    case LossCause::kBpfBusy:
      if (event.row.is_of_operations())
        return fmt::format(
            "lost up to {}: the kernel skips a BPF program while an earlier run of it is "
            "interrupted on that CPU, as happens with preempt=full",
            samples);
      return fmt::format(
          "lost {}: the kernel drops those that come while another BPF program runs or a BPF "
          "map is updated; record with --unwind=cfi",
          samples);
    case LossCause::kLostFrees:
      return fmt::format(
          "some frees were lost, so the {} that were live then are left out, lest they pass for "
          "leaks; record with a larger --heap=SIZE",
          counted(loss.samples, "sampled block"));
    case LossCause::kTooManyBlocks:
      return fmt::format(
          "lost {}: the daemon follows at most 7 million live blocks; record with a larger "
          "--heap=SIZE",
          counted(loss.samples, "sampled allocation"));
    case LossCause::kExpired:
      return fmt::format("the oldest {} were dropped for --keep or --max-size", samples);
    case LossCause::kUnsampled:
      return fmt::format(
          "{} of the command's CPU time could not be sampled, in the kernel or in very short "
          "processes; "
          "`sudo operf` sees all of it, unless given --per-task or --off-cpu",
          time);
  }
  return {};
}

std::string_view cause_and_cure(StackEnding ending, const EventRow& event) {
  if (event.is_of_heap() && ending == StackEnding::kCopyTooSmall)
    return "an allocation's stack is copied up to 256 KiB, and these are deeper";
  if (event.is_of_heap() && ending == StackEnding::kOtherStack)
    return "their outer callers are on another stack than the one that was copied";
  switch (ending) {
    case StackEnding::kCopyTooSmall:
      return "they are deeper than the copy that was taken; record as root with --unwind=bpf, or "
             "with --stack-size=64K";
    case StackEnding::kDepthLimit:
      return "they have more frames than allowed; raise --callgraph=DEPTH, and for --unwind=fp "
             "kernel.perf_event_max_stack";
    case StackEnding::kNoUnwindInfo:
      return "they pass through code without unwind information; build it with "
             "-fasynchronous-unwind-tables";
    case StackEnding::kOverload:
      return "the daemon could not keep up; record at a lower rate, or with a larger --ring-size";
    case StackEnding::kNotCaptured:
      return "the kernel had no user stack to give, as during an exec";
    case StackEnding::kUntouchedPage:
      return "the kernel's copy stops at a page that is not in memory, such as the unused part of "
             "a local array; record as root with --unwind=bpf, or build with "
             "-fstack-clash-protection";
    case StackEnding::kFramePointer:
      return "they reach code without frame pointers; record with `operf -g`, which needs none";
    case StackEnding::kAged:
      return "they are old, and their callers were given up for --max-size; select a later time "
             "with --since";
    case StackEnding::kSkid:
      return "a precise event's stack is read a moment after its address, and these could not be "
             "shown to match; record without :p (with perf, give -e cycles)";
    case StackEnding::kUnreadable:
      return "a file that they pass through could not be read at the time: it was gone, its file "
             "system did not answer, or the daemon had no free descriptors";
    case StackEnding::kNoRoom:
      return "the programs' unwind tables were over the daemon's limit of 256 MiB; record fewer "
             "programs, as with --pid or --image";
    case StackEnding::kOtherStack:
      return "their outer callers are on another stack than the one that was copied, as in Go's "
             "runtime or a signal handler on sigaltstack; record as root with --unwind=bpf";
    case StackEnding::kRemapped:
      return "other code had just been mapped in place of what the kernel knew; record for longer, "
             "or with --unwind=cfi";
    case StackEnding::kWhole: break;
  }
  return {};
}

void add_cut_stacks(const Profile& profile, std::vector<std::string>& lines) {
  std::map<StackEnding, std::uint64_t> endings;
  for (const Entry& entry : profile.entries) {
    // A count of waits says little.
    if (entry.column == 0 && entry.callers != nullptr)
      endings[entry.callers->ending] +=
          profile.columns.front().shows_weight() ? entry.cost.weight : entry.cost.samples;
  }
  std::uint64_t all = 0;
  for (const auto& [ending, samples] : endings) all += samples;
  for (const auto& [ending, samples] : endings) {
    const double share = percent_of(samples, all);
    if (ending == StackEnding::kWhole || share < kShareWorthMentioning) continue;
    lines.push_back(fmt::format("{:.1f}% of the stacks are cut, and hang under {}: {}", share,
                                kTruncated, cause_and_cure(ending, profile.columns.front().row)));
  }
}

// What is missing for one reason, in however many images.
struct Gap {
  std::uint64_t amount = 0;
  std::map<const CodeImage*, std::uint64_t> images{};

  std::string place() const {
    constexpr std::size_t kMostNamed = 2;
    if (images.size() == 1) return image_label(*images.begin()->first, true);
    std::vector<std::pair<std::uint64_t, std::string>> ranked;
    for (const auto& [image, part] : images) ranked.emplace_back(~part, image_label(*image, false));
    std::ranges::sort(ranked);
    if (ranked.size() == kMostNamed) return ranked[0].second + " and " + ranked[1].second;
    return fmt::format("{}, {} and {} more", ranked[0].second, ranked[1].second,
                       ranked.size() - kMostNamed);
  }
};

std::string java_agent() {
  constexpr const char* kAgent = "libopsample-jvmti.so";
  return find_helper_file(kAgent).value_or(fmt::format("FOLDER/{}", kAgent));
}

// A jitdump gives more than the perf map that the function's own reason asks for.
std::string_view why_unnamed(const Entry& entry) {
  const std::string& reason = entry.site->function().reason;
  if (reason != kNotInAPerfMap) return reason;
  const std::string& application = entry.task->application->row.path;
  if (glob_matches("*/jvm/*/bin/j*", application) && base_name(application) != "java")
    return "generated code of a JDK's tool; give it the flags that `operf -g java` adds, each "
           "after -J";
  const auto runtime = runtime_by_name(application);
  if (runtime == Language::kJavaScript)
    return "generated code that no jitdump of node's names; let node itself be operf's command, or "
           "give it --perf-prof --interpreted-frames-native-stack";
  if (runtime != Language::kJava) return reason;
  static const std::string for_java =
      "generated code that no jitdump of java's names; let java itself be operf's command, or give "
      "it "
      "-XX:+PreserveFramePointer -agentpath:" +
      java_agent();
  return for_java;
}

void add_gaps(const Profile& profile, Names names, std::vector<std::string>& lines) {
  // A count of waits says little, so for them it is by time.
  const bool by_time = std::ranges::any_of(profile.columns, &Column::shows_time);
  using Lack = std::pair<std::string_view, std::string_view>;  // what, and why
  std::map<Lack, Gap> gaps;
  std::uint64_t total = 0;
  for (const Entry& entry : profile.entries) {
    const Site& site = *entry.site;
    if (by_time && !profile.columns[entry.column].row.measures_time()) continue;
    const std::uint64_t amount = by_time ? entry.cost.weight : entry.cost.samples;
    total += amount;
    if (entry.state != ThreadState::kRunning && is_kernel_code(site.image->row.kind))
      continue;  // every wait ends there
    const bool lacks_line = names == Names::kLines && site.frames.front().position.file.empty();
    if (is_stand_in(site.function()) || (!lacks_line && !site.function().name.empty())) continue;
    Gap& gap = gaps[lacks_line ? Lack("source lines", site.image->why_no_lines)
                               : Lack("function names", why_unnamed(entry))];
    gap.amount += amount;
    gap.images[site.image] += amount;
  }
  std::vector<std::pair<Lack, Gap>> ranked(gaps.begin(), gaps.end());
  std::ranges::stable_sort(ranked, {}, [](const auto& item) { return item.second.amount; });
  for (const auto& [lack, gap] :
       std::span(ranked).last(std::min(ranked.size(), kMostGapsMentioned))) {
    const double share = percent_of(gap.amount, total);
    if (share < kShareWorthMentioning) continue;
    lines.push_back(fmt::format("no {} for {:.1f}% of the {}, in {}: {}", lack.first, share,
                                by_time ? "time" : "samples", gap.place(), lack.second));
  }
}

void add_damaged_images(const Profile& profile, std::vector<std::string>& lines) {
  // `perf inject -j` writes a file for each function, and what is wrong with one is so with all.
  std::map<std::string_view, std::uint64_t> generated;
  for (const CodeImage& image : profile.images) {
    const bool is_generated = path_matches("jitted-[0-9]*-[0-9]*.so", image.row.path);
    const auto warn = [&](std::string_view problem) {
      if (is_generated) {
        ++generated[problem];
      } else {
        lines.push_back(fmt::format("warning: {}: {}", image_label(image, true), problem));
      }
    };
    if (!image.debug_problem.empty()) {
      warn(is_generated ? "perf's line tables for generated code cannot be used, so it has names "
                          "but no source lines"
                        : std::string_view(image.debug_problem));
    }
    const bool has_names = std::ranges::any_of(
        image.functions, [](const Function& function) { return !function.name.empty(); });
    if (has_names && !image.row.problem.empty()) warn(image.row.problem);
  }
  for (const auto& [problem, files] : generated)
    lines.push_back(fmt::format("{} from `perf inject -j`: {}", counted(files, "file"), problem));
}

}  // namespace

std::vector<std::string> caveats(const Profile& profile, Names names) {
  std::vector<std::string> lines;
  if (names != Names::kNone) add_gaps(profile, names, lines);
  add_cut_stacks(profile, lines);
  std::ranges::copy(profile.notices, std::back_inserter(lines));
  if (names != Names::kNone) add_damaged_images(profile, lines);
  for (const Column& event : profile.columns) {
    if (event.running_share() < 1) {
      lines.push_back(
          fmt::format("{} had a counter for only {:.0f}% of the time, and its weights are scaled "
                      "up; record fewer events at once",
                      event.row.name, 100 * event.running_share()));
    }
    for (const auto& [cause, loss] : event.losses) {
      if (cause != LossCause::kThrottled || loss.samples > 0 ||
          loss.duration >= kThrottlingWorthMentioning)
        lines.push_back("warning: " + describe_loss(event, cause, loss));
    }
  }
  return lines;
}

}  // namespace opsample
