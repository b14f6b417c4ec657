#pragma once

#include <map>
#include <optional>
#include <string>

#include "libsample/profile/time_range.h"
#include "opfleet/push/dictionary.h"

namespace opsample {

// Whose the samples are.
struct Sender {
  std::string host;
  std::string labels;  // KEY=VALUE, one to a line, in order
  bool with_commands = false;
  FleetId folder{};

  FleetId id() const { return id_of_pair(id_of_text(host), raw(id_of_text(labels))); }
};

// How far a run has been sent, as the server knows it.
struct RunProgress {
  std::uint64_t batches = 0;
  SliceId last_slice{};
  WallTime ended{};
  std::map<FleetId, std::int64_t> accounted{};  // by event
};

// Rows on their way to the server. They count only once commit() has returned.
class OutgoingBatch {
 public:
  OutgoingBatch(const Sender& sender, FleetId run_id, RunRow run, RunProgress progress);

  // The slices that come next, up to `until`. False if there is nothing to tell.
  bool read(const SessionReader& session, WallTime until, Dictionary& dictionary);
  // For a run that has been reset: what was not sent of these samples is lost.
  bool give_up(const std::vector<std::pair<EventRow, std::int64_t>>& erased,
               Dictionary& dictionary);

  std::int64_t samples() const { return samples_; }
  // Whether it is full, and the session has more.
  bool is_cut_short() const { return is_cut_short_; }
  void commit(Connection& shard) const;
  // False if another attempt was counted in its place.
  bool was_counted(Connection& shard) const;

 private:
  struct Event {
    FleetId id{};
    EventRow row;
    std::int64_t accounted = 0;
  };
  // A row of `details`; a count has only the first few fields.
  struct Fact {
    FleetTask task{};
    FleetId event{};
    ThreadState state{};
    FleetPlace place{};
    FleetId stack{};
    Cost cost{};
    std::string_view kind{}, name{}, device{}, target_kind{}, target{}, outcome{};
    std::uint64_t extra = 0;
    std::int64_t mark = 0, longest = 0;
  };

  void add(const SliceRow& slice, const Fact& fact);
  void read_slice(const SessionReader& session, const SliceRow& slice, Dictionary& dictionary);
  void read_counts(const SessionReader& session, const SliceRow& slice, Dictionary& dictionary);
  void read_operations(const SessionReader& session, const SliceRow& slice, Dictionary& dictionary);
  void read_spans(const SessionReader& session, const SliceRow& last, const Dictionary& dictionary);
  void add_expired(const SliceRow& slice, Event& event, std::int64_t samples_so_far);
  void take_back(Connection& shard, const SliceRow& slice) const;
  std::map<FleetId, std::int64_t> samples_taken_back(Connection& shard) const;

  const Sender& sender_;
  FleetId sender_id_ = sender_.id();
  FleetId labels_id_ = id_of_text(sender_.labels);
  FleetId run_id_;
  RunRow run_;
  RunProgress before_;
  FleetId attempt_ = random_id();

  std::map<EventId, Event> events_;
  std::map<SliceId, SliceRow, std::greater<>> slices_;
  std::map<TargetId, TargetRow> targets_;
  std::optional<SliceRow> resent_;  // ageing has merged some of what was sent into it
  TimeSpan time_;
  SliceId last_slice_;
  std::string counts_;
  std::string details_;
  std::int64_t samples_ = 0;
  std::int64_t lost_ = 0;
  bool is_cut_short_ = false;
};

}  // namespace opsample
