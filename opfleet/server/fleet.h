#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "libsample/base/types.h"
#include "opfleet/server/connection.h"

namespace opsample {

inline constexpr std::int64_t kSchemaVersion = 1;

// Times as the tables have them.
inline std::int64_t stamp_of(WallTime time) { return time.time_since_epoch().count(); }
inline WallTime time_of_stamp(std::int64_t stamp) { return WallTime(Nanoseconds(stamp)); }
inline std::uint32_t minute_of(WallTime time) {
  return static_cast<std::uint32_t>(time.time_since_epoch() / std::chrono::minutes(1));
}
inline std::uint32_t week_of(WallTime time) {
  return static_cast<std::uint32_t>(time.time_since_epoch() / std::chrono::weeks(1));
}

// The shards, which any one of them knows of. A single node is a fleet with one.
class Fleet {
 public:
  // Throws unless the server has the tables of this version.
  Fleet(const std::string& url, const Credentials& credentials);

  // Makes what is missing on each. Shards can be added later, but not removed.
  static void create(const std::vector<std::string>& urls, const Credentials& credentials);

  std::deque<Connection>& shards() { return shards_; }
  Connection& shard_of_run(FleetId host, WallTime started);
  // Files stay with the first shards, so that each is stored once however many are added.
  Connection& shard_of_build(FleetId build) { return shard_of_run(build, WallTime{}); }

  // Each shard's answer. They work at the same time, and one that fails makes the whole fail.
  std::vector<std::string> ask_all(const std::function<std::string(Connection&)>& ask);
  std::vector<std::string> select_from_all(const std::string& query,
                                           const Connection::IdSets& sets = {});

  WallTime horizon();

 private:
  std::deque<Connection> shards_;
  std::vector<WallTime> added_;
};

}  // namespace opsample
