#pragma once

#include <filesystem>

#include "opfleet/push/outgoing_batch.h"
#include "opfleet/server/files.h"

namespace opsample {

struct PushOptions {
  std::string folder;
  std::vector<std::string> saved_sessions{};  // to be sent whether or not they follow a known run
  Sender sender;
  SentFiles files = SentFiles::kAll;
  bool follows = false;
};

// Sends a folder's runs. The server knows how far each has got, so the pusher keeps nothing that a
// kill could lose, and needs only to read the folder.
class Pusher {
 public:
  explicit Pusher(PushOptions options);

  // All that there is now. Returns the samples that it has sent.
  std::int64_t push(Fleet& fleet);
  // After a failure, nothing is known to have arrived.
  void forget();

 private:
  FleetId id_of_run(const RunRow& run, WallTime first_start) const;
  Connection& shard_of(Fleet& fleet, WallTime started) const;
  WallTime first_known_start(Fleet& fleet) const;
  Dictionary& dictionary_for(FleetId run, WallTime time);
  void push_session(Fleet& fleet, const std::string& name, WallTime not_before);
  bool push_batch(Fleet& fleet, const std::string& file, FleetId id, WallTime started);
  void count_erased(Fleet& fleet, const std::string& file);

  PushOptions options_;
  WallTime began_;
  FileUploads uploads_;
  std::optional<std::pair<FleetId, Dictionary>> dictionary_;  // of the last run
  std::map<std::string, std::filesystem::file_time_type> finished_;
  std::set<FleetId> given_up_;
  std::int64_t samples_ = 0;
};

}  // namespace opsample
