#include "libsample/record/recording_options.h"

#include <array>
#include <filesystem>
#include <map>

#include "libsample/base/error.h"
#include "libsample/base/file.h"
#include "libsample/base/identity.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/events/topdown.h"
#include "libsample/store/rows.h"

namespace opsample {
namespace {

namespace fs = std::filesystem;

// The daemon sees the paths that the kernel gives: absolute, and with no links.
void resolve_image_paths(std::vector<std::string>& images) {
  for (std::string& image : images) {
    if (image.find('/') == std::string::npos || image.starts_with('*')) continue;
    std::error_code failure;
    const fs::path resolved = fs::weakly_canonical(fs::absolute(image), failure);
    if (!failure) image = resolved;
  }
}

// Each page fault is the first touch of a page, and its stack says whose.
constexpr const char* kEveryPageFault = "page-faults:1";

std::string events_of_preset(const std::string& name) {
  constexpr std::array kEvents{"cycles,instructions", "cache-references,cache-misses",
                               "branches,branch-misses", kEveryPageFault};
  const std::size_t preset =
      choose(name, "--preset", {"ipc", "cache", "branch", "memory", "topdown"});
  return preset < kEvents.size() ? kEvents.at(preset)
                                 : choose_topdown_here(EventUse::kSampling).events;
}

template <class Id>
void name_ids(std::vector<std::string>& parts, std::string_view noun, const std::vector<Id>& ids) {
  for (const Id id : ids) parts.push_back(fmt::format("{} {}", noun, raw(id)));
}

}  // namespace

RecordingOptions with_common_options(RecordingOptions own) {
  const auto add = [](std::vector<Option>& group, std::initializer_list<Option> options) {
    group.insert(group.end(), options);
  };
  add(own.targets, {{"tid", 0, "LIST", "sample only these threads"},
                    {"cpu", 'C', "LIST", "sample only these CPUs, such as 0,2-3"}});
  add(own.measures,
      {{"preset", 0, "NAME", "pick the events for ipc, cache, branch, memory or topdown"},
       {"frequency", 'F', "HZ", "samples a second per CPU, for events without a COUNT (997)"},
       {"off-cpu", 0, "[no]", "also record where threads wait, and for how long"},
       {"heap", 0, "[SIZE]",
        "also sample allocations, one for each SIZE bytes (512K); 1 records them all", true},
       {"syscalls", 0, "[no]", "also count and time every system call; needs root", true},
       {"io", 0, "[no]", "the same, and every request to a disk", true},
       {"ring-size", 0, "SIZE",
        "the kernel's buffer for each CPU and event, such as 4M; raise it if samples are lost"}});
  add(own.stacks, {{"no-vmlinux", 0, "", "charge all kernel samples to one image, without names"},
                   {"unwind", 0, "HOW",
                    "bpf walks whole stacks in the kernel, cfi copies them, fp follows frame "
                    "pointers ('auto')"},
                   {"stack-size", 0, "SIZE",
                    "how much of each stack is copied for unwinding, up to 64K (32K)"}});
  add(own.session,
      {{"max-size", 0, "SIZE",
        "the most disk space for the session and its copies of programs; old samples lose detail "
        "to fit (1G, or 'none')"},
       {"keep", 0, "TIME", "drop the samples that are older than this, such as 7d ('all')"},
       {"command-lines", 0, "[no]",
        "record each process's arguments, which may hold secrets (on by default)"},
       {"sources", 0, "[no]",
        "keep the text of the sampled source files with the session (on by default)"},
       {"group", 0, "GROUP", "let this group read the session"}});
  return own;
}

bool apply_settings(const Arguments& arguments, Settings& settings) {
  std::map<std::string, std::string> given;
  for (auto [key, value, position] : arguments.options()) {
    if (key == "separate-cpu") std::tie(key, value) = std::pair("separate", "cpu");
    if (key == "separate-thread") std::tie(key, value) = std::pair("separate", "thread");
    if (key == "no-vmlinux") std::tie(key, value) = std::pair("vmlinux", kNoVmlinux);
    if (key == "preset") {
      std::tie(key, value) = std::pair("event", events_of_preset(value));
      if (value == kEveryPageFault) given.try_emplace("callgraph");
    }
    if (!Settings::has_key(key)) continue;
    if (trim(value).empty() && !Settings::value_is_optional(key))
      throw UsageError("--{} needs a value", key);
    const bool is_list = key == "event" || key == "image" || key == "cpu" || key == "pid" ||
                         key == "tid" || key == "separate";
    given[key] = is_list && given.contains(key) ? given[key] + "," + value : value;
  }
  for (const auto& [key, value] : given) settings.set(key, value);

  const bool implies_stacks = given.contains("unwind") || given.contains("stack-size") ||
                              (given.contains("off-cpu") && settings.off_cpu) ||
                              (given.contains("syscalls") && settings.syscalls) ||
                              (given.contains("io") && settings.io);
  if (implies_stacks && !given.contains("callgraph") && settings.callgraph == 0)
    settings.callgraph = kDeepestStack;
  if (given.contains("image")) resolve_image_paths(settings.images);
  if (given.contains("group") && !settings.group.empty()) find_group(settings.group);
  if (settings.vmlinux != kAutomaticVmlinux && settings.vmlinux != kNoVmlinux &&
      given.contains("vmlinux")) {
    if (!open_regular(settings.vmlinux)) {
      throw Error("cannot read {}: {}; correct it, or use --vmlinux=auto", settings.vmlinux,
                  open_failure());
    }
    settings.vmlinux = fs::absolute(settings.vmlinux);
  }
  return !given.empty();
}

void warn_of_settings(const Arguments& arguments) {
  // Released versions take these, so they cannot be refused.
  if (const auto keep = arguments.value("keep"); keep && has_doubtful_unit(*keep)) {
    notice(fmt::format("--keep={} keeps samples for only {}; give days as in --keep=7d", *keep,
                       format_duration(parse_duration(*keep, "--keep"))));
  }
}

std::string describe_target(const Settings& settings) {
  std::vector<std::string> parts;
  name_ids(parts, "process", settings.pids);
  name_ids(parts, "thread", settings.tids);
  if (settings.cpus.empty()) return parts.empty() ? kWholeSystem : join(parts, ", ");
  const std::string cpus = "CPU " + format_cpu_list(settings.cpus);
  return parts.empty() ? cpus : join(parts, ", ") + " on " + cpus;
}

std::string describe_event(const EventStatus& event) {
  if (event.is_of_waits) return event.name + ", the time of every wait";
  if (event.is_of_operations) return event.name + ", each one counted and timed";
  if (event.is_of_heap)
    return event.name + (event.period == 1 ? ", from every allocation"
                                           : ", a sample for each " + format_size(event.period));
  std::string text =
      event.frequency != 0
          ? fmt::format("{}, {} a second per CPU", event.name, counted(event.frequency, "sample"))
          : fmt::format("{}:{}:0:{:d}:{:d}", event.name, event.period, event.kernel, event.user);
  if (event.kernel != event.user) text += event.user ? ", user space only" : ", kernel only";
  return text;
}

std::string describe_samples(std::uint64_t samples, std::uint64_t idle, std::uint64_t lost) {
  std::vector<std::string> others;
  if (idle > 0) others.push_back(fmt::format("{} idle", idle));
  if (lost > 0) others.push_back(fmt::format("{} lost", lost));
  return counted(samples, "sample") + (others.empty() ? "" : " (and " + join(others, ", ") + ")");
}

}  // namespace opsample
