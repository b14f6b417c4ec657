#include "libsample/query/fleet_source.h"

#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "libsample/base/cache_folder.h"
#include "libsample/base/child.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/cli/program.h"
#include "libsample/control/installed_programs.h"
#include "libsample/profile/session_source.h"
#include "libsample/store/session_reader.h"

namespace opsample {
namespace {

// The copies of the fleet's programs stay here, beside each fetched session.
std::string fleet_cache() {
  const auto cache = user_cache_folder();
  if (!cache) throw Error("--fleet needs a cache folder of your own; set HOME or XDG_CACHE_HOME");
  std::string folder = *cache + "/fleet";
  std::error_code failure;
  if (std::filesystem::create_directories(folder, failure))
    std::filesystem::permissions(folder, std::filesystem::perms::owner_all, failure);
  if (failure) throw Error("cannot make {}: {}; set XDG_CACHE_HOME", folder, failure.message());
  // Those of reports that were interrupted.
  for (const std::string& name : list_directory(folder)) {
    const auto pid = parse_integer<int>(name.substr(0, name.find('.')));
    if (pid && ::kill(*pid, 0) != 0) ::unlink(fmt::format("{}/{}", folder, name).c_str());
  }
  return folder;
}

void add_selection(const Selection& selection, std::vector<std::string>& command) {
  for (const auto& [tag, words] : {std::pair("event", &selection.events),
                                   {"host", &selection.hosts},
                                   {"process", &selection.processes},
                                   {"thread", &selection.threads},
                                   {"exclude-thread", &selection.excluded_threads},
                                   {"cgroup", &selection.cgroups},
                                   {"image", &selection.images}}) {
    if (!words->empty()) command.push_back(fmt::format("--{}={}", tag, join_list(*words)));
  }
  for (const std::string& label : selection.labels) command.push_back("--label=" + label);
  for (const Pid pid : selection.pids) command.push_back(fmt::format("--pid={}", raw(pid)));
  for (const Tid tid : selection.tids) command.push_back(fmt::format("--tid={}", raw(tid)));
  if (selection.time.since) command.push_back("--since=" + selection.time.since->as_typed());
  if (selection.time.until) command.push_back("--until=" + selection.time.until->as_typed());
  if (selection.idle) command.emplace_back("--idle");
}

std::string kept_parts(Detail detail) {
  std::vector<std::string> parts{detail.code ? "functions" : "totals"};
  for (const auto& [name, is_kept] : {std::pair("stacks", detail.stacks),
                                      {"scripts", detail.follows_scripts()},
                                      {"processes", !detail.joins_processes},
                                      {"threads", detail.threads},
                                      {"times", detail.times},
                                      {"hosts", detail.hosts},
                                      {"labels", detail.labels},
                                      {"means", detail.mean_host},
                                      {"operations", detail.operations}}) {
    if (is_kept) parts.emplace_back(name);
  }
  return join(parts, ",");
}

// opfleet has already selected by host, process and so on, and may have dropped those details. So
// they must not be selected by again.
Selection remaining_selection(Selection selection, const std::string& session) {
  for (auto* words : {&selection.hosts, &selection.labels, &selection.processes, &selection.threads,
                      &selection.excluded_threads, &selection.cgroups})
    words->clear();
  selection.pids.clear();
  selection.tids.clear();
  std::vector<SliceRow> slices = SessionReader(session).rows<SliceRow>();
  std::erase_if(slices, [](const SliceRow& slice) { return slice.detail != SliceDetail::kFull; });
  if (!selection.time.is_whole() && !slices.empty())
    selection.time = {Moment::at(slices.front().started), Moment::at(slices.back().ended)};
  return selection;
}

[[noreturn]] void reject_fetch(const CapturedRun& run) {
  const std::string message = failure_in(run.errors);
  if (run.status == kExitUsage) throw UsageError("{}", message);
  throw Error("{}", message.empty() ? "`opfleet fetch` was killed; select less" : message);
}

}  // namespace

void FleetSource::add_to(Profile& profile, ImageCatalog& images, const Selection& selection,
                         Detail detail) const {
  if (!selection.cpus.empty())
    throw UsageError(
        "a fleet's samples have no CPUs; select by --host, or read the host's session");
  const auto program = find_sibling("opfleet");
  if (!program) throw Error("--fleet needs opfleet, which is not installed beside this program");
  const std::string file = fmt::format("{}/{}.db", fleet_cache(), ::getpid());
  const std::unique_ptr<const char, int (*)(const char*)> remover(file.c_str(), ::unlink);
  ::unlink(file.c_str());
  std::vector<std::string> command{*program, "fetch", "--server=" + url_, "--output-file=" + file,
                                   "--detail=" + kept_parts(detail)};
  add_selection(selection, command);
  const CapturedRun run = run_and_capture(command);
  if (run.status != 0) reject_fetch(run);
  for (const std::string_view line : split(run.output, '\n')) {
    if (!line.empty()) profile.notices.emplace_back(line);
  }
  profile.is_of_fleet = true;
  Selection remaining = remaining_selection(selection, file);
  // A comparison takes the mean of the runs, but a host's row should be that host's own time.
  remaining.joins_runs = detail.mean_host && detail.hosts;
  SessionSource(file).add_to(profile, images, remaining, detail);
}

}  // namespace opsample
