#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "libsample/base/error.h"

namespace opsample {

// The hash of something's contents. 0 stands for none.
enum class FleetId : std::uint64_t {};

FleetId id_of_text(std::string_view text);
FleetId id_of_pair(FleetId first, std::uint64_t second);
FleetId random_id();

// A failure that may pass: the server is down or busy, or its reply was lost.
class Unavailable : public Error {
 public:
  using Error::Error;
};

struct Credentials {
  std::string user{};  // empty for the server's default
  std::string password{};
  std::string ca_file{};  // empty for the system's
};

// Throws unless it is a server's address without a password. Returns it without a last slash.
std::string check_server_url(std::string url);

// Text as a literal of ClickHouse's SQL, with nothing in it but escapes.
std::string sql_text(std::string_view text);

// One ClickHouse server, over HTTP. It changes no settings, so a read-only account can use it.
class Connection {
 public:
  // Sets that a query can use by their names, as in `id IN wanted`.
  using IdSets = std::map<std::string, std::set<FleetId>>;

  Connection(std::string url, const Credentials& credentials);

  const std::string& url() const { return url_; }

  // The rows, in RowBinary.
  std::string select(const std::string& query, const IdSets& sets = {});
  std::int64_t number(const std::string& query);
  // The server runs only one statement with the same `lock` at a time, and refuses the others.
  void execute(const std::string& statement, const std::string& lock = "");
  void insert(std::string_view table, std::string_view rows);

 private:
  struct Release {
    void operator()(void* handle) const;
  };

  enum class Effect { kReads, kWrites };
  std::string post(const std::string& parameters, Effect effect = Effect::kReads);
  std::string escaped(std::string_view text) const;
  [[noreturn]] void reject(long status, std::string_view answer) const;

  std::string url_;
  std::unique_ptr<void, Release> handle_;
};

}  // namespace opsample
