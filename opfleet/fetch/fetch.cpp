#include "opfleet/fetch/fetch.h"

#include <filesystem>

#include "libsample/base/text.h"
#include "opfleet/fetch/fetched_session.h"
#include "opfleet/server/row_binary.h"
#include "opfleet/upkeep/roll_up.h"

namespace opsample {
namespace {

constexpr std::size_t kMostFetchedRows = 5'000'000;

// A query whose rows start as a FetchedRow.
struct Sums {
  std::string rows{};  // FROM and WHERE
  std::string who;
  std::string time;
  std::string place = "image, offset, stack";
  std::string more_keys{};  // each of these two starts with a comma
  std::string more_sums{};
  std::string place_keys = ", " + place;
};

class Fetcher {
 public:
  Fetcher(Fleet& fleet, const FetchPlan& plan)
      : fleet_(fleet), plan_(plan), session_(fleet, plan) {}

  void fetch(const std::string& file) {
    if (!plan_.slices.empty()) {
      if (plan_.kept.operations) {
        fetch_operations();
      } else {
        fetch_counts();
        fetch_heap();
        if (plan_.kept.threads) fetch_running_times();
      }
      fetch_losses();
    }
    if (plan_.leaves_some_out && !plan_.kept.means) count_the_rest();
    session_.write(file);
  }

 private:
  static constexpr const char* kNoPlace = "toUInt64(0), toUInt64(0), toUInt64(0)";

  std::string query_of(const Sums& sums) const {
    return fmt::format(
        "SELECT toUInt64({0}), {1}, event, {2}, {3}, sum(samples), sum(weight){4}{5} FROM {6} "
        "GROUP "
        "BY toUInt64({0}), {1}, event, {2}{7}{4} HAVING sum(samples) != 0 OR sum(weight) != 0 {8} "
        "LIMIT {9}",
        plan_.group_key, sums.who, sums.time, sums.place, sums.more_keys, sums.more_sums, sums.rows,
        sums.place_keys, sums.more_sums.empty() ? "" : "OR sum(extra) != 0", kMostFetchedRows + 1);
  }

  // Calls `add` with each row, and the fields that follow it.
  template <class... More, class Add>
  void add_rows(std::vector<std::string> answers, bool has_tasks, const Add& add) {
    std::vector<FetchedRow> rows;
    std::vector<std::tuple<More...>> more;
    for (std::string& answer : answers) {
      for (ByteReader bytes(answer); !bytes.empty();) {
        FetchedRow& row = rows.emplace_back();
        take_row(bytes, row.group, row.who, row.event, row.time, row.image, row.offset, row.stack,
                 row.cost.samples, row.cost.weight);
        std::apply([&](auto&... fields) { take_row(bytes, fields...); }, more.emplace_back());
        if (rows.size() <= kMostFetchedRows) continue;
        throw Error(
            "that is more than {} rows; select a shorter time, fewer hosts or one --process",
            kMostFetchedRows);
      }
      std::string().swap(answer);
    }
    if (has_tasks) session_.look_up(rows);
    try {
      for (std::size_t i = 0; i < rows.size(); ++i)
        std::apply([&](const auto&... fields) { add(rows[i], fields...); }, more[i]);
    } catch (const std::out_of_range&) {
      throw Error("a host began to push something new while the fleet was read; try again");
    }
  }

  std::vector<std::string> ask(const Sums& sums) {
    return fleet_.select_from_all(query_of(sums), plan_.sets);
  }

  // Of the whole minutes that have been rolled up, it reads the sums.
  std::vector<std::string> ask_for_counts(const Sums& sums, const std::string& condition) {
    const std::string wanted =
        fmt::format("{} AND event IN chosen_events AND {}", condition, plan_.of_hosts());
    const std::string in_time = plan_.of_time(plan_.span);
    // Beyond an open end there is nothing, so its minute can be read whole.
    const TimeSpan reach{
        plan_.span.start == plan_.recording.start && plan_.horizon < plan_.span.start - kTenMinutes
            ? std::chrono::floor<TenMinutes>(plan_.span.start)
            : plan_.span.start,
        plan_.span.end == plan_.recording.end ? std::chrono::ceil<TenMinutes>(plan_.span.end)
                                              : plan_.span.end};
    return fleet_.ask_all([&](Connection& shard) {
      Sums own = sums;
      std::string answer;
      std::string unrolled = "1";
      if (const auto rolled = plan_.may_use_sums() ? rolled_up_part(shard, reach) : std::nullopt) {
        own.rows = fmt::format("opsample.sums WHERE {} AND {}", wanted, rolled->of_sums);
        answer = shard.select(query_of(own), plan_.sets);
        unrolled = rolled->of_other_counts;
      }
      own.rows = fmt::format("opsample.counts WHERE {} AND {} AND {}", wanted, unrolled, in_time);
      return answer + shard.select(query_of(own), plan_.sets);
    });
  }

  void fetch_counts() {
    // A key can't be a constant alone.
    const std::string start = fmt::format("materialize(toInt64({}))", stamp_of(plan_.span.start));
    Sums sums{"", plan_.who_key(), plan_.kept.times ? plan_.time_key("time") : start,
              "image, offset, " + plan_.stack_key(), ", state"};
    if (!plan_.needs_places) {
      sums.place = kNoPlace;
      sums.place_keys.clear();
    }
    add_rows<std::uint8_t>(ask_for_counts(sums, plan_.of_tasks()), true,
                           [&](const FetchedRow& row, std::uint8_t state) {
                             session_.add_count(row, static_cast<ThreadState>(state));
                           });
    if (plan_.kept.means || !plan_.sets.contains("idle_services")) return;
    add_rows<>(
        ask_for_counts({.who = "service", .time = start, .place = kNoPlace, .place_keys = ""},
                       "service IN idle_services"),
        false, [&](const FetchedRow& row) { session_.add_unplaced(row.event, row.cost, true); });
  }

  std::string details(std::string_view kind, TimeSpan time, const std::string& condition) const {
    return fmt::format("opsample.details WHERE kind = '{}' AND {} AND {} AND sender IN senders",
                       kind, condition, plan_.of_time(time));
  }

  std::string of_chosen() const { return plan_.of_tasks() + " AND event IN chosen_events"; }
  // A level is the sum of all the changes before it.
  TimeSpan history() const { return {plan_.recording.start, plan_.span.end}; }

  void fetch_heap() {
    if (std::ranges::none_of(plan_.events,
                             [](const auto& event) { return event.second.is_level(); }))
      return;
    const std::string is_known = fmt::format(" AND mark >= {}", stamp_of(plan_.horizon));
    add_rows<WallTime, std::uint64_t>(
        ask({.rows = details("heap", history(), of_chosen() + is_known),
             .who = plan_.who_key(),
             .time = plan_.time_key("time"),
             .more_keys = ", " + plan_.time_key("mark"),
             .more_sums = ", sum(extra)"}),
        true, [&](const auto&... fields) { session_.add_heap_change(fields...); });
    if (!plan_.by_task) return;
    for (const std::string& answer : fleet_.select_from_all(
             fmt::format("SELECT task, min(mark), max(longest) FROM {} GROUP BY task",
                         details("span", plan_.recording, "1")),
             plan_.sets)) {
      for_each_answer<FleetId, WallTime, WallTime>(
          answer, [&](const auto&... fields) { session_.add_heap_span(fields...); });
    }
  }

  void fetch_running_times() {
    add_rows<>(ask({details("running", plan_.span, plan_.of_tasks()), plan_.who_key(),
                    plan_.time_key("time")}),
               true, [&](const FetchedRow& row) { session_.add_running_time(row); });
  }

  void fetch_losses() {
    add_rows<std::string, std::uint64_t>(
        ask({.rows = details("loss", history(), "1"),
             .who = "service",
             .time = plan_.time_key("time"),
             .more_keys = ", name",
             .more_sums = ", sum(extra)"}),
        false, [&](const FetchedRow& row, const std::string& word, std::uint64_t incidents) {
          LossCause cause{};
          from_text(word, cause);
          session_.add_loss(row, cause, incidents);
        });
  }

  void fetch_operations() {
    using Text = std::string;
    add_rows<Text, Text, Text, Text, Text, std::int64_t, std::uint64_t, std::int64_t>(
        ask({details("operation", plan_.span, of_chosen()), plan_.who_key(), plan_.time_key("time"),
             "argMax((image, offset, stack), longest)",
             ", name, device, outcome, target_kind, target, mark", ", sum(extra), max(longest)",
             ""}),
        true,
        [&](const FetchedRow& row, const Text& name, const Text& device, const Text& outcome,
            const Text& kind, const Text& path, std::int64_t bucket, std::uint64_t bytes,
            std::int64_t longest) {
          TargetRow target{.name = path};
          if (!kind.empty()) from_text(kind, target.kind);
          session_.add_operation(row, {{}, {}, name, device, {}, outcome, static_cast<int>(bucket)},
                                 target, {.bytes = bytes, .longest = Nanoseconds(longest)});
        });
  }

  // A report says how many samples its selection has left out. The batches know without a scan.
  void count_the_rest() {
    std::map<FleetId, std::int64_t> stored;
    for (const std::string& query :
         {fmt::format(
              "SELECT event, sum(samples) FROM opsample.batches ARRAY JOIN events AS event, "
              "accounted AS samples WHERE sender IN senders AND ended BETWEEN {} AND {} "
              "GROUP BY event",
              stamp_of(plan_.horizon) + 1, stamp_of(plan_.recording.end)),
          fmt::format("SELECT event, -sum(samples) FROM {} GROUP BY event",
                      details("loss", plan_.recording, "name = 'expired'"))}) {
      for (const std::string& answer : fleet_.select_from_all(query, plan_.sets)) {
        for_each_answer<FleetId, std::int64_t>(
            answer, [&](FleetId event, std::int64_t samples) { stored[event] += samples; });
      }
    }
    for (const auto& [id, event] : plan_.events) {
      const std::int64_t rest = stored[id] - static_cast<std::int64_t>(session_.samples_of(id));
      if (rest > 0 && !event.is_of_operations())
        session_.add_unplaced(id, {static_cast<std::uint64_t>(rest), 0}, false);
    }
  }

  Fleet& fleet_;
  const FetchPlan& plan_;
  FetchedSession session_;
};

}  // namespace

std::vector<std::string> fetch_session(Fleet& fleet, const FetchRequest& request) {
  std::error_code ignored;
  if (std::filesystem::exists(request.file, ignored))
    throw Error("{} is there already; give -o a new file", request.file);
  std::filesystem::create_directories(std::filesystem::absolute(request.file).parent_path(),
                                      ignored);
  const FetchPlan plan(fleet, request);
  Fetcher(fleet, plan).fetch(request.file);
  return plan.notices;
}

}  // namespace opsample
