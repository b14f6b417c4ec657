#include "opfleet/server/fleet.h"

#include <algorithm>
#include <future>

#include "libsample/base/clock.h"
#include "libsample/base/text.h"
#include "opfleet/server/row_binary.h"

namespace opsample {
namespace {

constexpr std::string_view kFleetSchema =
#include "opfleet/schema.sql.inc"
    ;

// Pushers learn of a new shard when they next connect, and hosts' clocks differ a little.
constexpr auto kNoticeOfANewShard = std::chrono::hours(1);

struct ShardRow {
  std::string url;
  WallTime added;
};

std::vector<ShardRow> read_shards(Connection& server) {
  std::vector<ShardRow> shards;
  for_each_answer<std::string, std::int64_t>(
      server.select("SELECT url, added FROM opsample.shards ORDER BY position LIMIT 1 BY position"),
      [&](const std::string& url, std::int64_t added) {
        shards.push_back({url, time_of_stamp(added)});
      });
  return shards;
}

std::int64_t checked_version(Connection& server) {
  const std::int64_t version = server.number("SELECT max(version) FROM opsample.versions");
  if (version > kSchemaVersion) {
    throw Error(
        "{} has version {} of the tables, and this opsample knows up to {}; upgrade opsample",
        server.url(), version, kSchemaVersion);
  }
  return version;
}

void create_tables_on(Connection& server) {
  if (server.number("SELECT count() FROM system.tables WHERE database = 'opsample' AND name = "
                    "'versions'") != 0 &&
      checked_version(server) == kSchemaVersion)
    return;
  std::string statements;
  for (const std::string_view line : split(kFleetSchema, '\n'))
    statements.append(line.substr(0, line.find("--"))).append("\n");
  for (const std::string_view statement : split(statements, ';'))
    server.execute(std::string(statement));
  server.insert("versions", row_of(kSchemaVersion));
}

}  // namespace

Fleet::Fleet(const std::string& url, const Credentials& credentials) {
  Connection first(url, credentials);
  const std::vector<ShardRow> rows = read_shards(first);
  if (checked_version(first) < kSchemaVersion || rows.empty())
    throw Error("the tables at {0} are not ready; run `opfleet init --server={0}`", first.url());
  for (const ShardRow& row : rows) added_.push_back(row.added);
  // A single node may be known by several names, or be behind a tunnel.
  if (rows.size() == 1) shards_.push_back(std::move(first));
  while (shards_.size() < rows.size()) {
    const std::string& other = rows[shards_.size()].url;
    if (lower_case(url).starts_with("https:") && !lower_case(other).starts_with("https:"))
      throw Error("the shard {} would get the password without TLS; give its own URL", other);
    shards_.emplace_back(other, credentials);
  }
}

void Fleet::create(const std::vector<std::string>& urls, const Credentials& credentials) {
  std::deque<Connection> servers;
  std::vector<ShardRow> shards;
  for (const std::string& url : urls) {
    Connection& server = servers.emplace_back(url, credentials);
    if (std::ranges::count(servers, server.url(), &Connection::url) > 1)
      throw UsageError("{} is given twice; give each shard once", server.url());
    create_tables_on(server);
    std::vector<ShardRow> known = read_shards(server);
    if (!known.empty() && !shards.empty() && known.front().url != shards.front().url)
      throw Error("{} belongs to another fleet; give only new, empty shards", server.url());
    if (known.size() > shards.size()) shards = std::move(known);
  }
  if (shards.size() == 1 && servers.size() == 1) return;
  const WallTime added = shards.empty() ? WallTime{} : wall_now() + kNoticeOfANewShard;
  for (const ShardRow& shard : shards) {
    if (std::ranges::count(servers, shard.url, &Connection::url) == 0)
      throw Error("the fleet also has the shard {}; give --server for each of them", shard.url);
  }
  for (const Connection& server : servers) {
    if (std::ranges::count(shards, server.url(), &ShardRow::url) == 0)
      shards.push_back({server.url(), added});
  }
  std::string rows;
  for (std::uint64_t position = 0; position < shards.size(); ++position)
    put_row(rows, position, shards[position].url, stamp_of(shards[position].added));
  for (Connection& server : servers) server.insert("shards", rows);
}

Connection& Fleet::shard_of_run(FleetId host, WallTime started) {
  const auto count = std::ranges::count_if(
      added_, [&](WallTime added) { return added <= std::max(started, WallTime{}); });
  return shards_.at(raw(host) % static_cast<std::uint64_t>(std::max<std::ptrdiff_t>(count, 1)));
}

std::vector<std::string> Fleet::ask_all(const std::function<std::string(Connection&)>& ask) {
  std::vector<std::future<std::string>> pending;
  for (Connection& shard : shards_)
    pending.push_back(std::async(std::launch::async, ask, std::ref(shard)));
  std::vector<std::string> answers;
  answers.reserve(pending.size());
  for (auto& answer : pending) answers.push_back(answer.get());
  return answers;
}

std::vector<std::string> Fleet::select_from_all(const std::string& query,
                                                const Connection::IdSets& sets) {
  return ask_all([&](Connection& shard) { return shard.select(query, sets); });
}

WallTime Fleet::horizon() {
  std::int64_t latest = 0;
  for (Connection& shard : shards_)
    latest = std::max(latest, shard.number("SELECT max(time) FROM opsample.horizons"));
  return time_of_stamp(latest);
}

}  // namespace opsample
