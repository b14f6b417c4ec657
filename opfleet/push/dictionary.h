#pragma once

#include <map>

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include "libsample/profile/name_code.h"
#include "libsample/store/session_reader.h"
#include "opfleet/server/fleet.h"

namespace opsample {

struct FleetPlace {
  FleetId image{};
  FileOffset offset{};
};

struct FleetTask {
  FleetId id{};
  FleetId process{};
  FleetId service{};
};

// Gives one run's rows their ids in the fleet, and sends what those stand for. It remembers what
// it has sent, so make a new one after a failure and for each week.
class Dictionary {
 public:
  Dictionary(FleetId run, std::uint32_t week, bool with_commands);
  ~Dictionary();

  std::uint32_t week() const { return week_; }
  // Whether it has come to take so much memory that a new one should take its place. What is met
  // again is then read again, but not sent again.
  bool is_full() const {
    constexpr std::size_t kMostEntries = 400'000;
    return nodes_.size() + places_.size() + tasks_.size() + small_rows_.size() > kMostEntries;
  }

  // The calls between these two read the session.
  void begin(const SessionReader& session, const std::string& folder);
  FleetId event(const EventRow& row);
  FleetTask task(ThreadId id);
  FleetId process(ProcessId id) const { return id_of_pair(run_, static_cast<std::uint64_t>(id)); }
  FleetPlace place(FrameId frame);
  FleetId stack(StackId id);
  void end();

  void send(Connection& shard);

 private:
  struct Node {
    FleetId id{};
    StackId parent{};
    FleetPlace place{};
    StackEnding ending{};
    bool is_listed = false;
  };
  struct Image {
    FleetId id{};
    std::string row;  // without the code
  };
  struct Reading;

  void add(const char* table, FleetId id, std::string_view fields);
  FleetId image(ImageId id);
  std::string describe(const ImageRow& row) const;
  std::string code_of(ImageId id);
  Node& node(StackId id);
  std::string row_of_stack(const Node& last) const;
  // The ids of those rows that the table lacks.
  template <class RowsById>
  std::set<FleetId> missing(Connection& shard, const char* table, const RowsById& rows) const;
  void send_stacks(Connection& shard);
  void send_frames(Connection& shard);

  FleetId run_;
  std::uint32_t week_;
  bool with_commands_;
  std::unique_ptr<Reading> reading_;

  absl::flat_hash_map<ImageId, Image> images_;
  absl::flat_hash_map<FrameId, FleetPlace> places_;
  absl::flat_hash_map<StackId, Node> nodes_;
  absl::flat_hash_map<ThreadId, FleetTask> tasks_;
  absl::flat_hash_set<FleetId> small_rows_;  // of events, services and symbols

  std::map<std::string, std::map<FleetId, std::string>> unsent_;  // by table
  absl::flat_hash_map<FleetId, StackId> unsent_stacks_;
  std::map<FleetId, std::pair<FleetPlace, const Site*>> unnamed_;
  Profile sites_;
  KeptSymbols symbols_;
};

}  // namespace opsample
