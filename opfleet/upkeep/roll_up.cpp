#include "opfleet/upkeep/roll_up.h"

#include "opfleet/server/row_binary.h"

namespace opsample {
namespace {

constexpr int kMostBatchesInARollUp = 20'000;

std::int64_t last_roll_up(Connection& shard) {
  return shard.number("SELECT max(number) FROM opsample.rollups");
}

// Roll-ups that end while a report is running must not count for it.
std::string roll_ups_to(std::int64_t number) {
  return fmt::format("rollup IN (SELECT rollup FROM opsample.rollups WHERE number <= {})", number);
}

std::string is_unrolled(std::int64_t number, WallTime since) {
  return fmt::format(
      "attempt NOT IN (SELECT attempt FROM opsample.rolled WHERE ended >= {} AND {})",
      stamp_of(since), roll_ups_to(number));
}

struct BatchRange {
  std::uint64_t count = 0;
  TimeSpan time;
};

BatchRange range_of(Connection& shard, const std::string& batches) {
  BatchRange range;
  for_each_answer<std::uint64_t, WallTime, WallTime>(
      shard.select("SELECT count(), min(started), max(ended) FROM opsample." + batches),
      [&](std::uint64_t count, WallTime start, WallTime end) {
        range = {count, {start, end}};
      });
  return range;
}

// A roll-up takes several inserts, with no transaction around them. It lists its batches under a
// random id, and writes their sums under that id. Reports use them only once the last insert has
// put the id in `rollups`, so a roll-up that is interrupted or loses a race has no effect.
std::int64_t roll_up_some(Connection& shard, WallTime horizon) {
  const std::int64_t last = last_roll_up(shard);
  const std::uint64_t id = raw(random_id());
  shard.execute(
      fmt::format("INSERT INTO opsample.rolled SELECT toUInt64({}), attempt, started, ended FROM "
                  "opsample.batches WHERE ended >= {} AND {} ORDER BY ended LIMIT {}",
                  id, stamp_of(horizon), is_unrolled(last, horizon), kMostBatchesInARollUp));
  const std::string listed = fmt::format("rolled WHERE rollup = {}", id);
  const BatchRange batches = range_of(shard, listed);
  if (batches.count == 0) return 0;
  const auto add_up = [&](int minutes, const std::string& rows) {
    shard.execute(fmt::format(
        "INSERT INTO opsample.sums SELECT toUInt32(minute - minute % {0}) AS first, {0}, "
        "toUInt64({1}), {2}, sum(samples), sum(weight) FROM opsample.{3} AND minute BETWEEN {4} "
        "AND "
        "{5} GROUP BY first, {2}",
        minutes, id, "labels_id, service, event, state, image, offset, stack", rows,
        minute_of(batches.time.start), minute_of(batches.time.end)));
  };
  add_up(1, fmt::format("counts WHERE attempt IN (SELECT attempt FROM opsample.{})", listed));
  add_up(10, fmt::format("sums WHERE minutes = 1 AND rollup = {}", id));
  // As with batches: only if no other roll-up has ended since this one chose its batches.
  shard.execute(
      fmt::format("INSERT INTO opsample.rollups SELECT {0} + 1, toUInt64({1}) WHERE (SELECT "
                  "max(number) FROM opsample.rollups) = {0}",
                  last, id),
      "opsample-roll-up");
  return static_cast<std::int64_t>(batches.count);
}

}  // namespace

std::int64_t roll_up(Fleet& fleet) {
  const WallTime horizon = fleet.horizon();
  std::int64_t all = 0;
  for (Connection& shard : fleet.shards()) {
    for (std::int64_t done = kMostBatchesInARollUp; done == kMostBatchesInARollUp; all += done)
      done = roll_up_some(shard, horizon);
  }
  return all;
}

std::optional<RolledUpPart> rolled_up_part(Connection& shard, TimeSpan time) {
  const std::uint32_t first = minute_of(std::chrono::ceil<std::chrono::minutes>(time.start));
  const std::uint32_t end = minute_of(time.end);
  const std::int64_t last = first < end ? last_roll_up(shard) : 0;
  if (last == 0) return std::nullopt;
  const std::string in_tens =
      fmt::format("minute >= {} AND minute < {}",
                  minute_of(std::chrono::ceil<TenMinutes>(time.start)), end - end % 10);
  RolledUpPart part{
      fmt::format("((minutes = 10 AND {0}) OR (minutes = 1 AND minute >= {1} AND minute < {2} AND "
                  "NOT ({0}))) AND {3}",
                  in_tens, first, end, roll_ups_to(last)),
      fmt::format("minute < {} OR minute >= {}", first, end)};
  // Their times let the server skip the minutes in which all is rolled up.
  const std::string unrolled = is_unrolled(last, time.start);
  const BatchRange rest =
      range_of(shard, fmt::format("batches WHERE ended >= {} AND started <= {} AND {}",
                                  stamp_of(time.start), stamp_of(time.end), unrolled));
  if (rest.count > 0) {
    part.of_other_counts +=
        fmt::format(" OR (minute BETWEEN {} AND {} AND {})", minute_of(rest.time.start),
                    minute_of(rest.time.end), unrolled);
  }
  part.of_other_counts = "(" + part.of_other_counts + ")";
  return part;
}

}  // namespace opsample
