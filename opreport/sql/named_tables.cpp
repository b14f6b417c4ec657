#include "opreport/sql/named_tables.h"

#include <absl/container/flat_hash_map.h>

#include "libsample/profile/table.h"
#include "libsample/profile/waits.h"

namespace opsample {
namespace {

constexpr const char* kNamedTables = R"(
CREATE TABLE profile (
  event TEXT, time REAL, pid INTEGER, process TEXT, command TEXT, tid INTEGER, thread TEXT,
  cgroup TEXT, cpu INTEGER, state TEXT, application TEXT, image TEXT, symbol TEXT, file TEXT,
  line INTEGER, stack_id INTEGER REFERENCES stack_frames, samples INTEGER, weight INTEGER,
  host TEXT, labels TEXT);

CREATE TABLE stack_frames (
  id INTEGER PRIMARY KEY, caller_id INTEGER REFERENCES stack_frames, image TEXT, symbol TEXT,
  file TEXT, line INTEGER, inlined INTEGER);

CREATE VIEW stacks AS
  WITH RECURSIVE walk (stack_id, depth, id) AS (
    SELECT DISTINCT stack_id, 0, stack_id FROM profile WHERE stack_id IS NOT NULL
    UNION ALL
    SELECT stack_id, depth + 1, caller_id FROM walk JOIN stack_frames USING (id)
    WHERE caller_id IS NOT NULL)
  SELECT stack_id, depth, image, symbol, file, line, inlined
  FROM walk JOIN stack_frames USING (id);
)";

std::optional<std::string_view> unless_empty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

template <class T>
std::optional<T> only_if(bool is_known, T value) {
  return is_known ? std::optional(value) : std::nullopt;
}

void bind_code(Statement& row, const CodeImage& image, const Function* function, SourceLine line) {
  row.bind(image.row.path, unless_empty(function != nullptr ? function->name : std::string_view()),
           only_if(line.is_known(), line.file), only_if(line.is_known(), line.line));
}

// Writes each distinct path from a root once, with a row for each function on it.
class StackFrames {
 public:
  explicit StackFrames(const Database& database)
      : insert_(database,
                "INSERT INTO stack_frames (id, caller_id, image, symbol, file, line, inlined) "
                "VALUES (?, ?, ?, ?, ?, ?, ?)") {}

  // The row of the innermost function at the entry's own place.
  std::int64_t id_of(const Entry& entry) {
    std::vector<const Caller*> unwritten;
    const Caller* caller = entry.callers;
    for (; caller != nullptr && !callers_.contains(caller); caller = caller->parent)
      unwritten.push_back(caller);
    std::int64_t id = caller != nullptr ? callers_[caller] : 0;
    for (auto next = unwritten.rbegin(); next != unwritten.rend(); ++next)
      callers_[*next] = id = (*next)->site != nullptr ? add(id, *(*next)->site) : id;
    return add(id, *entry.site);
  }

 private:
  std::int64_t add(std::int64_t caller, const Site& site) {
    const auto [known, is_new] = sites_.try_emplace({caller, &site}, caller);
    for (auto frame = site.frames.rbegin(); is_new && frame != site.frames.rend(); ++frame) {
      const std::int64_t above = std::exchange(known->second, ++last_id_);
      insert_.bind(last_id_, only_if(above != 0, above));
      bind_code(insert_, *site.image, frame->function, frame->position);
      insert_.bind(frame->function->is_inlined).run();
    }
    return known->second;
  }

  Statement insert_;
  std::int64_t last_id_ = 0;
  absl::flat_hash_map<const Caller*, std::int64_t> callers_;
  absl::flat_hash_map<std::pair<std::int64_t, const Site*>, std::int64_t> sites_;
};

}  // namespace

void create_named_tables(const Database& database) {
  // Stored sessions are read without views, since they may come from anyone.
  ::sqlite3_db_config(database.handle(), SQLITE_DBCONFIG_ENABLE_VIEW, 1, nullptr);
  database.execute(kNamedTables);
}

void fill_named_tables(const Database& database, const Profile& profile) {
  Transaction transaction(database);
  StackFrames stacks(database);
  const Origin unknown{};
  Statement row(
      database,
      "INSERT INTO profile (event, time, pid, process, command, tid, thread, cgroup, cpu, "
      "state, application, image, symbol, file, line, stack_id, samples, weight, host, labels) "
      "VALUES "
      "(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");
  for (const Entry& entry : profile.entries) {
    const Task& task = *entry.task;
    const Origin& origin = task.origin != nullptr ? *task.origin : unknown;
    const Site& site = *entry.site;
    const bool is_named = !site.frames.empty();
    const bool has_time = entry.slice < profile.slices.size();
    row.bind(profile.columns[entry.column].row.name,
             has_time ? std::optional(in_seconds(profile.slices[entry.slice].start)) : std::nullopt,
             task.pid, unless_empty(task.process_name), unless_empty(task.command), task.tid,
             unless_empty(task.thread_name), unless_empty(task.cgroup),
             only_if(entry.cpu != kUnknownCpu, entry.cpu), state_name(entry.state),
             task.application->row.path);
    bind_code(row, *site.image, is_named ? &site.function() : nullptr,
              is_named ? own_frame_of(site.frames).position : SourceLine{});
    row.bind(
           is_named && entry.callers != nullptr ? std::optional(stacks.id_of(entry)) : std::nullopt,
           entry.cost.samples, entry.cost.weight, unless_empty(origin.host),
           unless_empty(origin.all_labels))
        .run();
  }
  transaction.commit();
}

}  // namespace opsample
