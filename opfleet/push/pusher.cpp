#include "opfleet/push/pusher.h"

#include <malloc.h>

#include <algorithm>

#include "libsample/annotate/source_files.h"
#include "libsample/base/clock.h"
#include "libsample/cli/console.h"
#include "libsample/store/session_paths.h"
#include "opfleet/server/row_binary.h"

namespace opsample {
namespace {

// An image's copy and a JIT's names come a little after the first samples.
constexpr auto kTimeToSettle = std::chrono::seconds(3);

RunProgress read_progress(Connection& shard, FleetId run) {
  RunProgress progress;
  for_each_answer<FleetId, std::uint64_t, SliceId, std::int64_t, std::int64_t>(
      shard.select(fmt::format(
          "SELECT event, max(number), max(last_slice), max(ended), sum(samples) FROM "
          "opsample.batches ARRAY JOIN events AS event, accounted AS samples WHERE run = {} GROUP "
          "BY event",
          raw(run))),
      [&](FleetId event, std::uint64_t batches, SliceId last, std::int64_t ended,
          std::int64_t samples) {
        progress.batches = std::max(progress.batches, batches);
        progress.last_slice = std::max(progress.last_slice, last);
        progress.ended = std::max(progress.ended, time_of_stamp(ended));
        progress.accounted[event] = samples;
      });
  return progress;
}

// One damaged saved session must not hold up the others.
bool can_be_read(const std::string& file) {
  try {
    SessionReader(file).rows<RunRow>();
    return true;
  } catch (const Error& error) {
    notice(fmt::format("warning: not sent: {}", error.what()));
    return false;
  }
}

std::set<std::string> builds_in(const SessionReader& session) {
  std::set<std::string> builds;
  session.for_each<ImageRow>([&](const ImageRow& row) {
    builds.insert({row.identity.content_hash, row.identity.build_id});
  });
  session.for_each<RunRow>(
      [&](const RunRow& run) { builds.insert(kept_scripts_prefix(run.started)); });
  builds.erase("");
  return builds;
}

}  // namespace

Pusher::Pusher(PushOptions options)
    : options_(std::move(options)), began_(wall_now()), uploads_(options_.files) {}

void Pusher::forget() {
  dictionary_.reset();
  uploads_.forget();
}

FleetId Pusher::id_of_run(const RunRow& run, WallTime first_start) const {
  return id_of_text(row_of(options_.sender.host, run.host, run.id, stamp_of(first_start)));
}

Connection& Pusher::shard_of(Fleet& fleet, WallTime started) const {
  return fleet.shard_of_run(id_of_text(options_.sender.host), started);
}

// When pushing from this folder began. Saved runs that had ended by then are sent only if they are
// named on the command line.
WallTime Pusher::first_known_start(Fleet& fleet) const {
  WallTime first = options_.follows ? began_ : WallTime::max();
  for (Connection* shard : std::set{&shard_of(fleet, WallTime{}), &shard_of(fleet, wall_now())}) {
    const std::int64_t known = shard->number(
        fmt::format("SELECT min(run_started) FROM opsample.batches WHERE folder = {} AND host = {}",
                    raw(options_.sender.folder), sql_text(options_.sender.host)));
    if (known != 0) first = std::min(first, time_of_stamp(known));
  }
  return first;
}

Dictionary& Pusher::dictionary_for(FleetId run, WallTime time) {
  if (dictionary_ && dictionary_->second.week() != week_of(time)) uploads_.forget();
  if (!dictionary_ || dictionary_->first != run || dictionary_->second.week() != week_of(time) ||
      dictionary_->second.is_full()) {
    dictionary_.emplace(std::piecewise_construct, std::tuple(run),
                        std::tuple(run, week_of(time), options_.sender.with_commands));
  }
  return dictionary_->second;
}

std::int64_t Pusher::push(Fleet& fleet) {
  samples_ = 0;
  const std::string current(kCurrentSession);
  std::optional<WallTime> not_before;
  for (const std::string& name : list_sessions(options_.folder)) {
    std::error_code failure;
    const auto written =
        std::filesystem::last_write_time(session_path(options_.folder, name), failure);
    if (name == current || failure || finished_[name] == written) continue;
    const bool is_named = std::ranges::count(options_.saved_sessions, name) > 0;
    if (!is_named && !not_before) not_before = first_known_start(fleet);
    if (is_named || can_be_read(session_path(options_.folder, name)))
      push_session(fleet, name, is_named ? WallTime::min() : *not_before);
    finished_[name] = written;
  }
  if (open_regular(session_path(options_.folder, current))) {
    count_erased(fleet, session_path(options_.folder, current));
    push_session(fleet, current, WallTime::min());
  }
  ::malloc_trim(0);  // a push takes many times the memory of the wait for the next
  return samples_;
}

void Pusher::push_session(Fleet& fleet, const std::string& name, WallTime not_before) {
  const std::string file = session_path(options_.folder, name);
  std::vector<std::pair<FleetId, WallTime>> runs;
  const WallTime horizon = fleet.horizon();
  std::set<std::string> builds;
  {
    const SessionReader session(file);
    for (const RunRow& run : session.rows<RunRow>()) {
      const WallTime started = session.first_start_of(run);
      if (run.ended >= std::max(not_before, horizon))
        runs.emplace_back(id_of_run(run, started), started);
    }
    if (!runs.empty()) builds = builds_in(session);
  }
  uploads_.send(fleet, options_.folder, builds);
  for (const auto& [id, started] : runs) {
    while (push_batch(fleet, file, id, started)) continue;
  }
}

// Returns whether there may be more. The session is never open while the network is waited for.
bool Pusher::push_batch(Fleet& fleet, const std::string& file, FleetId id, WallTime started) {
  Connection& shard = shard_of(fleet, started);
  const RunProgress progress = read_progress(shard, id);
  std::optional<OutgoingBatch> batch;
  Dictionary* dictionary = nullptr;
  {
    const SessionReader session(file);
    const std::vector<RunRow> runs = session.rows<RunRow>();
    const auto run = std::ranges::find_if(runs, [&](const RunRow& each) {
      return id_of_run(each, session.first_start_of(each)) == id;
    });
    if (run == runs.end()) return false;  // it has just been saved or reset
    const bool is_live = options_.follows && file == session_path(options_.folder, kCurrentSession);
    const WallTime now = wall_now();
    dictionary = &dictionary_for(id, run->ended);
    dictionary->begin(session, options_.folder);
    const bool has_news =
        batch.emplace(options_.sender, id, *run, progress)
            .read(session, is_live && run->ended <= now ? now - kTimeToSettle : WallTime::max(),
                  *dictionary);
    dictionary->end();
    if (!has_news) batch.reset();
  }
  dictionary->send(shard);
  if (!batch) return false;
  batch->commit(shard);
  samples_ += batch->samples();
  return batch->is_cut_short() || !batch->was_counted(shard);
}

void Pusher::count_erased(Fleet& fleet, const std::string& file) {
  const std::vector<ErasedRun> erased = SessionReader(file).erased_runs();
  std::optional<WallTime> not_before;
  for (const auto& [run, samples] : erased) {
    const FleetId id = id_of_run(run, run.started);
    if (given_up_.contains(id)) continue;
    if (!not_before) not_before = first_known_start(fleet);
    if (run.ended >= *not_before) {
      Connection& shard = shard_of(fleet, run.started);
      OutgoingBatch batch(options_.sender, id, run, read_progress(shard, id));
      Dictionary dictionary(id, week_of(run.ended), false);
      if (batch.give_up(samples, dictionary)) {
        dictionary.send(shard);
        batch.commit(shard);
        if (!batch.was_counted(shard)) continue;
      }
    }
    given_up_.insert(id);
  }
}

}  // namespace opsample
