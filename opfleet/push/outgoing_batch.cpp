#include "opfleet/push/outgoing_batch.h"

#include <algorithm>

#include "libsample/base/add_up.h"
#include "libsample/base/clock.h"
#include "libsample/base/text.h"
#include "opfleet/server/row_binary.h"

namespace opsample {
namespace {

constexpr std::size_t kLargestBatch = 16 << 20;
constexpr std::string_view kColumnsOfAFact =
    "minute, time, width, {} AS copy, sender, labels_id, service, task, event, state, image, "
    "offset, stack, -samples, -weight";

WallTime middle_of(const SliceRow& slice) {
  return slice.started + (slice.ended - slice.started) / 2;
}

// Arguments may hold secrets.
std::string sent_target(const RunRow& run, bool with_commands) {
  const bool is_no_command = run.target == kWholeSystem || run.target.starts_with("process ");
  return with_commands || is_no_command ? run.target : run.target.substr(0, run.target.find(' '));
}

}  // namespace

OutgoingBatch::OutgoingBatch(const Sender& sender, FleetId run_id, RunRow run, RunProgress progress)
    : sender_(sender),
      run_id_(run_id),
      run_(std::move(run)),
      before_(std::move(progress)),
      time_{before_.batches == 0 ? run_.started : before_.ended, before_.ended},
      last_slice_(before_.last_slice) {}

void OutgoingBatch::add(const SliceRow& slice, const Fact& fact) {
  std::string& rows = fact.kind.empty() ? counts_ : details_;
  put_row(rows, minute_of(middle_of(slice)), stamp_of(middle_of(slice)),
          (slice.ended - slice.started).count(), attempt_, sender_id_, labels_id_,
          fact.task.service, fact.task.id, fact.event, static_cast<std::uint8_t>(fact.state),
          fact.place.image, fact.place.offset, fact.stack, fact.cost.samples, fact.cost.weight);
  if (fact.kind.empty()) return;
  put_row(rows, fact.kind, fact.name, fact.device, fact.target_kind, fact.target, fact.outcome,
          fact.extra, fact.mark, fact.longest);
}

bool OutgoingBatch::was_counted(Connection& shard) const {
  return shard.number(fmt::format(
             "SELECT count() FROM opsample.batches WHERE run = {} AND number = {} AND attempt = {}",
             raw(run_id_), before_.batches + 1, raw(attempt_))) != 0;
}

bool OutgoingBatch::read(const SessionReader& session, WallTime until, Dictionary& dictionary) {
  for (const EventRow& row : session.rows<EventRow>()) {
    if (row.run == run_.id) events_[row.id] = {dictionary.event(row), row};
  }
  session.for_each<TargetRow>([&](const TargetRow& row) { targets_[row.id] = row; });
  session.for_each<SliceRow>([&](const SliceRow& row) {
    if (row.run == run_.id) slices_[row.id] = row;
  });
  // A slice that ageing has merged has the id of its first part.
  const auto reached = slices_.lower_bound(before_.last_slice);
  if (reached != slices_.end() && reached->second.detail != SliceDetail::kFull &&
      reached->second.ended > before_.ended)
    resent_ = reached->second;

  if (resent_ && resent_->ended > until) return false;

  const SliceRow* last = nullptr;
  bool is_complete = true;
  for (auto next = slices_.rbegin(); next != slices_.rend() && is_complete; ++next) {
    const SliceRow& slice = next->second;
    if (slice.id <= before_.last_slice && (!resent_ || resent_->id != slice.id)) continue;
    is_cut_short_ = last != nullptr &&
                    (counts_.size() + details_.size() >= kLargestBatch || dictionary.is_full());
    is_complete = slice.ended <= until && !is_cut_short_;
    if (!is_complete) break;
    read_slice(session, *(last = &slice), dictionary);
    time_ = {std::min(time_.start, slice.started), std::max(time_.end, slice.ended)};
    last_slice_ = std::max(last_slice_, slice.id);
  }
  // A host that has had nothing to count is not late.
  if (is_complete && run_.ended <= until) time_.end = std::max(time_.end, run_.ended);
  if (last != nullptr) read_spans(session, *last, dictionary);
  return last != nullptr || time_.end > before_.ended;
}

void OutgoingBatch::read_slice(const SessionReader& session, const SliceRow& slice,
                               Dictionary& dictionary) {
  read_counts(session, slice, dictionary);
  read_operations(session, slice, dictionary);
  session.for_each_running_time(slice.id, slice.id, [&](const RunningRow& row) {
    add(slice, {.task = dictionary.task(row.thread),
                .cost = {0, static_cast<std::uint64_t>(row.time.count())},
                .kind = "running"});
  });
  session.for_each_in<LossRow>(slice.id, [&](const LossRow& row) {
    Event& event = events_.at(row.event);
    if (row.cause == LossCause::kExpired)
      return add_expired(slice, event, static_cast<std::int64_t>(row.samples));
    lost_ += resent_ && resent_->id == slice.id ? 0 : static_cast<std::int64_t>(row.samples);
    add(slice, {.event = event.id,
                .cost = {row.samples, static_cast<std::uint64_t>(row.duration.count())},
                .kind = "loss",
                .name = to_text(row.cause),
                .extra = row.incidents});
  });
  session.for_each_in<HeapChangeRow>(slice.id, [&](const HeapChangeRow& row) {
    const auto allocated = slices_.lower_bound(row.allocated);
    add(slice,
        {.task = dictionary.task(row.thread),
         .event = events_.at(row.event).id,
         .place = dictionary.place(row.frame),
         .stack = dictionary.stack(row.stack),
         .cost = row.cost,
         .kind = "heap",
         .extra = row.blocks,
         .mark = stamp_of(middle_of(allocated != slices_.end() ? allocated->second : slice))});
  });
}

void OutgoingBatch::read_counts(const SessionReader& session, const SliceRow& slice,
                                Dictionary& dictionary) {
  std::vector<CountRow> counts;
  session.for_each_count(slice.id, slice.id, [&](const CountRow& row) {
    counts.push_back(row);
    counts.back().key.cpu = kUnknownCpu;
  });
  add_up_equal(counts, &CountRow::key, &CountRow::cost);
  for (auto& [id, key, cost] : counts) {
    Event& event = events_.at(key.event);
    if (const double share = running_share(event.row); share < 1)
      cost.weight = static_cast<std::uint64_t>(static_cast<double>(cost.weight) / share);
    if (!event.row.is_of_operations()) event.accounted += static_cast<std::int64_t>(cost.samples);
    samples_ += static_cast<std::int64_t>(cost.samples);
    add(slice, {dictionary.task(key.thread), event.id, key.state, dictionary.place(key.frame),
                dictionary.stack(key.stack), cost});
  }
}

void OutgoingBatch::read_operations(const SessionReader& session, const SliceRow& slice,
                                    Dictionary& dictionary) {
  session.for_each_operation(slice.id, slice.id, [&](const OperationRow& row) {
    const OperationSums& sums = row.cost.sums;
    Event& event = events_.at(row.key.event);
    event.accounted += static_cast<std::int64_t>(sums.calls);
    const TargetRow& target = targets_[row.key.target];
    add(slice, {.task = dictionary.task(row.key.thread),
                .event = event.id,
                .place = dictionary.place(row.cost.frame),
                .stack = dictionary.stack(row.cost.stack),
                .cost = {sums.calls, static_cast<std::uint64_t>(sums.total.count())},
                .kind = "operation",
                .name = row.key.name,
                .device = row.key.device,
                .target_kind = row.key.target != TargetId{} ? to_text(target.kind) : "",
                .target = target.name,
                .outcome = row.key.outcome,
                .extra = sums.bytes,
                .mark = row.key.bucket,
                .longest = sums.longest.count()});
  });
}

void OutgoingBatch::read_spans(const SessionReader& session, const SliceRow& last,
                               const Dictionary& dictionary) {
  constexpr auto kLateEnds = std::chrono::minutes(1);
  session.for_each<HeapSpanRow>([&](const HeapSpanRow& row) {
    if (row.began > time_.end || row.ended.value_or(time_.end) + kLateEnds < time_.start) return;
    add(last, {.task = {dictionary.process(row.process)},
               .kind = "span",
               .mark = stamp_of(row.began),
               .longest = stamp_of(row.ended.value_or(WallTime{}))});
  });
}

// The oldest go first, so whatever has been sent of the run is among them.
void OutgoingBatch::add_expired(const SliceRow& slice, Event& event, std::int64_t samples_so_far) {
  const std::int64_t unsent = samples_so_far - before_.accounted[event.id] - event.accounted;
  if (unsent <= 0) return;
  event.accounted += unsent;
  lost_ += unsent;
  add(slice, {.event = event.id,
              .cost = {static_cast<std::uint64_t>(unsent), 0},
              .kind = "loss",
              .name = to_text(LossCause::kExpired),
              .extra = 1});
}

bool OutgoingBatch::give_up(const std::vector<std::pair<EventRow, std::int64_t>>& erased,
                            Dictionary& dictionary) {
  time_.end = std::max(time_.end, run_.ended);
  for (const auto& [row, samples] : erased) {
    Event& event = events_[row.id] = {dictionary.event(row), row};
    add_expired({.started = time_.start, .ended = time_.end}, event, samples);
  }
  return lost_ > 0;
}

// Ageing keeps no trace of which rows came from which slice. So what was sent of a merged slice is
// cancelled by negative rows, and the whole of it is sent. Of a dropped slice, what was sent stays.
void OutgoingBatch::take_back(Connection& shard, const SliceRow& slice) const {
  const std::string columns = fmt::format(fmt::runtime(kColumnsOfAFact), raw(attempt_));
  const std::string sent = fmt::format(
      "minute BETWEEN {} AND {} AND time BETWEEN {} AND {} AND attempt IN (SELECT attempt FROM "
      "opsample.batches WHERE run = {})",
      minute_of(slice.started), minute_of(slice.ended), stamp_of(slice.started),
      stamp_of(slice.ended), raw(run_id_));
  const bool is_dropped = slice.detail == SliceDetail::kDropped;
  if (!is_dropped)
    shard.execute(fmt::format("INSERT INTO opsample.counts SELECT {} FROM opsample.counts WHERE {}",
                              columns, sent));
  shard.execute(fmt::format(
      "INSERT INTO opsample.details SELECT {}, kind, name, device, target_kind, target, outcome, "
      "-extra, mark, longest FROM opsample.details WHERE {} AND kind IN ('heap', 'loss'{}) AND "
      "NOT (kind = 'loss' AND name = 'expired')",
      columns, sent, is_dropped ? "" : ", 'running', 'operation'"));
}

// By event, and as `accounted` counts them: for system calls that is the calls, and not the stacks.
std::map<FleetId, std::int64_t> OutgoingBatch::samples_taken_back(Connection& shard) const {
  std::map<FleetId, std::int64_t> samples;
  for (const bool of_operations : {false, true}) {
    for_each_answer<FleetId, std::int64_t>(
        shard.select(fmt::format(
            "SELECT event, sum(samples) FROM opsample.{} minute BETWEEN {} AND {} AND attempt = {} "
            "GROUP BY event",
            of_operations ? "details WHERE kind = 'operation' AND" : "counts WHERE",
            minute_of(time_.start), minute_of(time_.end), raw(attempt_))),
        [&](FleetId event, std::int64_t sum) { samples[event] = -sum; });
  }
  return samples;
}

void OutgoingBatch::commit(Connection& shard) const {
  std::map<FleetId, std::int64_t> taken_back;
  if (resent_) {
    take_back(shard, *resent_);
    taken_back = samples_taken_back(shard);
  }
  shard.insert("counts", counts_);
  shard.insert("details", details_);
  std::vector<std::string> events;
  std::vector<std::string> accounted;
  for (const auto& [id, event] : events_) {
    events.push_back(fmt::format("toUInt64({})", raw(event.id)));
    accounted.push_back(fmt::format("toInt64({})", event.accounted - taken_back[event.id]));
  }
  // Only if no other attempt has got there first, such as one whose reply was lost. The lock keeps
  // two from both finding that none has.
  shard.execute(
      fmt::format(
          "INSERT INTO opsample.batches SELECT {0}, {1} + 1, {2}, {3}, {4}, {5}, {6}, {7}, "
          "{8}, {9}, {10}, {11}, {12}, [{13}], [{14}], {15}, {16}, {17}, {18}, {19}, {20}, "
          "{21}, {22} WHERE (SELECT max(number) FROM opsample.batches WHERE run = {0}) = {1}",
          raw(run_id_), before_.batches, raw(attempt_), stamp_of(wall_now()),
          sql_text(sender_.host), sql_text(sender_.labels), raw(sender_id_), raw(labels_id_),
          raw(sender_.folder), stamp_of(run_.started), stamp_of(time_.start), stamp_of(time_.end),
          raw(last_slice_), join(events, ", "), join(accounted, ", "), lost_, sql_text(run_.kernel),
          sql_text(run_.machine), sql_text(run_.cpu_model), run_.cpu_mhz, run_.cpus,
          sql_text(sent_target(run_, sender_.with_commands)), sql_text(run_.settings)),
      fmt::format("opsample-run-{}", raw(run_id_)));
}

}  // namespace opsample
