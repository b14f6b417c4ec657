#include "libsample/store/totals.h"

#include <map>
#include <set>

#include <absl/container/flat_hash_map.h>

#include "libsample/store/format.h"
#include "libsample/store/row_batches.h"

namespace opsample {
namespace {

// With fewer, a second table would cost more to write than it saves a report.
constexpr std::int64_t kFewestProcesses = 200;
constexpr std::int64_t kFewestForEachApplication = 4;

constexpr std::string_view kAddToExisting =
    "DO UPDATE SET samples = samples + excluded.samples, weight = weight + excluded.weight";

// The columns are signed.
bool takes_away(Cost cost) { return static_cast<std::int64_t>(cost.samples | cost.weight) < 0; }

class ApplicationChanges {
 public:
  explicit ApplicationChanges(const Database& database)
      : database_(database), find_process_(database, select_all<ProcessRow>() + " WHERE id = ?") {}

  std::optional<Application> stored_application_of(ProcessId process) {
    std::optional<Application> found;
    for_each_row<ProcessRow>(find_process_.bind(process),
                             [&](const ProcessRow& row) { found = application_of(row); });
    return found;
  }

  void add(const Application& application, const TotalRow& row) {
    changes_[application][{row.event, row.frame}] += row.cost;
  }

  // It is quickest with the rows of a process together.
  void add(const TotalRow& row) {
    if (std::exchange(last_process_, row.process) != row.process)
      last_changes_ = &changes_[stored_application_of(row.process).value_or(Application{})];
    (*last_changes_)[{row.event, row.frame}] += row.cost;
  }

  void write() const {
    std::vector<ApplicationTotalRow> rows;
    for (const auto& [application, costs] : changes_) {
      const auto first = std::ssize(rows);
      for (const auto& [key, cost] : costs) {
        if (cost.samples != 0 || cost.weight != 0)
          rows.push_back({key.first, application, key.second, cost});
      }
      std::ranges::sort(rows.begin() + first, rows.end(), {}, [](const ApplicationTotalRow& row) {
        return std::pair(row.event, row.frame);
      });
    }
    insert(database_, rows, "INSERT",
           fmt::format("ON CONFLICT (event_id, application_id, process_name, idle, frame_id) {}",
                       kAddToExisting));
    Statement emptied(database_,
                      "DELETE FROM application_totals WHERE event_id = ? AND application_id = ? "
                      "AND process_name = ? AND idle = ? AND frame_id = ? AND samples = 0 AND "
                      "weight = 0");
    for (const auto& [event, application, frame, cost] : rows) {
      if (takes_away(cost))
        emptied.bind(event, application.image, application.name, application.idle, frame).run();
    }
  }

 private:
  using Costs = absl::flat_hash_map<std::pair<EventId, FrameId>, Cost>;

  const Database& database_;
  Statement find_process_;
  std::map<Application, Costs> changes_;
  std::optional<ProcessId> last_process_;
  Costs* last_changes_ = nullptr;
};

bool has_application_totals(const Database& database) {
  return has_table(database, Table<ApplicationTotalRow>::kName);
}

}  // namespace

void add_to_totals(const Database& database, std::vector<TotalRow> changes) {
  std::ranges::sort(
      changes, {}, [](const TotalRow& row) { return std::tie(row.event, row.process, row.frame); });
  insert(database, changes, "INSERT",
         fmt::format("ON CONFLICT (event_id, process_id, frame_id) {}", kAddToExisting));

  std::set<std::pair<EventId, ProcessId>> lessened;
  for (const TotalRow& row : changes) {
    if (takes_away(row.cost)) lessened.emplace(row.event, row.process);
  }
  Statement emptied(
      database,
      "DELETE FROM totals WHERE event_id = ? AND process_id = ? AND samples = 0 AND weight = 0");
  for (const auto& [event, process] : lessened) emptied.bind(event, process).run();

  if (!has_application_totals(database)) return;
  ApplicationChanges by_application(database);
  for (const TotalRow& row : changes) by_application.add(row);
  by_application.write();
}

void begin_application_totals(const Database& database) {
  if (has_application_totals(database)) return;
  const std::int64_t processes = database.number("SELECT count(*) FROM processes");
  if (processes < kFewestProcesses ||
      processes < kFewestForEachApplication *
                      database.number("SELECT count(DISTINCT coalesce(application_id, name)) FROM "
                                      "processes"))
    return;
  create_application_totals(database);
  ApplicationChanges by_application(database);
  Statement totals(database, select_all<TotalRow>());
  for_each_row<TotalRow>(totals, [&](const TotalRow& row) { by_application.add(row); });
  by_application.write();
}

void follow_changed_applications(const Database& database,
                                 const std::vector<ProcessRow>& processes) {
  if (processes.empty() || !has_application_totals(database)) return;
  std::map<ProcessId, Application> latest;
  for (const ProcessRow& process : processes) latest[process.id] = application_of(process);

  ApplicationChanges by_application(database);
  Statement totals(database, select_all<TotalRow>() +
                                 " WHERE event_id IN (SELECT id FROM events) AND process_id = ?");
  for (const auto& change : latest) {
    const std::optional<Application> stored = by_application.stored_application_of(change.first);
    if (!stored || *stored == change.second) continue;
    for_each_row<TotalRow>(totals.bind(change.first), [&](TotalRow row) {
      by_application.add(change.second, row);
      row.cost = {-row.cost.samples, -row.cost.weight};
      by_application.add(*stored, row);
    });
  }
  by_application.write();
}

}  // namespace opsample
