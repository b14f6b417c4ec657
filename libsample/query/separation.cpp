#include "libsample/query/separation.h"

#include <algorithm>

#include "libsample/base/format.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"
#include "libsample/store/session_reader.h"

namespace opsample {
namespace {

constexpr std::size_t kMostColumns = 256;

// Not by Settings, which would look the recorded machine's events up on this one.
bool was_separated_by(const RunRow& run, std::string_view what) {
  return std::ranges::any_of(split(run.settings, '\n'), [&](std::string_view line) {
    return line.starts_with("separate = ") && line.find(what) != std::string_view::npos;
  });
}

int id_of(const Entry& entry, Part::Kind kind) {
  if (kind == Part::Kind::kCpu) return raw(entry.cpu);
  return kind == Part::Kind::kThread ? raw(entry.task->tid) : raw(entry.task->pid);
}

std::map<int, std::size_t> columns_for(const Profile& profile, Part::Kind kind) {
  std::map<int, std::size_t> columns;
  for (const Entry& entry : profile.entries) columns.try_emplace(id_of(entry, kind));
  std::size_t next = 0;
  for (auto& [id, column] : columns) column = next++;
  return columns;
}

}  // namespace

bool merges(const Arguments& arguments, std::string_view what) {
  const std::vector<std::string> words{"lib", "all", "cpu", "tid", "tgid", "unitmask"};
  bool is_named = false;
  for (const std::string& given : arguments.list("merge")) {
    const std::string& word = words[choose(given, "--merge", words)];
    is_named |= word == what || word == "all";
  }
  return is_named;
}

Separation::Separation(const std::vector<std::string>& session_files, const Arguments& arguments) {
  const bool merges_cpus = merges(arguments, "cpu");
  const bool merges_tasks = merges(arguments, "tgid");
  for (const std::string& file : session_files) {
    for (const RunRow& run : SessionReader(file).rows<RunRow>()) {
      by_cpu_ |= !merges_cpus && was_separated_by(run, "cpu");
      if (!merges_tasks && was_separated_by(run, "thread"))
        by_task_ = merges(arguments, "tid") ? Part::Kind::kProcess : Part::Kind::kThread;
    }
  }
}

Detail Separation::widen(Detail detail) const {
  detail.cpus |= by_cpu_;
  detail.joins_processes &= !by_task_;
  detail.threads |= by_task_ == Part::Kind::kThread;
  return detail;
}

void Separation::apply(Profile& profile) const {
  std::vector<Part::Kind> axes;
  if (by_cpu_) axes.push_back(Part::Kind::kCpu);
  if (by_task_) axes.push_back(*by_task_);
  std::erase_if(axes, [&](Part::Kind kind) { return columns_for(profile, kind).size() < 2; });
  if (axes.empty()) return;
  if (axes.size() > 1 || profile.columns.size() > 1) {
    return notice(
        "columns can show events, CPUs or tasks, but only one of these, so CPUs and tasks are "
        "merged; choose with --merge=cpu, --merge=tgid or event:NAME");
  }
  const auto columns = columns_for(profile, axes.front());
  if (columns.size() > kMostColumns) {
    return notice(fmt::format(
        "{} columns are too many, and are merged; --group-by makes rows of them", columns.size()));
  }
  profile.columns.resize(columns.size(), Column(profile.columns.front()));
  for (const auto& [id, column] : columns) profile.columns[column].part = {axes.front(), id};
  for (Entry& entry : profile.entries) entry.column = columns.at(id_of(entry, axes.front()));
}

}  // namespace opsample
