#include "opfleet/server/connection.h"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <random>

#include "libsample/base/text.h"
#include "libsample/elf/image_identity.h"
#include "opfleet/server/row_binary.h"

namespace opsample {
namespace {

constexpr long kSecondsToConnect = 10;
constexpr long kSecondsOfSilence = 1800;  // a roll-up says nothing until it is done

std::size_t append_answer(char* bytes, std::size_t size, std::size_t count, void* answer) {
  static_cast<std::string*>(answer)->append(bytes, size * count);
  return size * count;
}

bool is_any_of(int code, std::initializer_list<int> codes) {
  return std::ranges::count(codes, code) > 0;
}

}  // namespace

FleetId id_of_text(std::string_view text) {
  return FleetId{parse_integer<std::uint64_t>(hash_of_text(text).substr(0, 16), 16).value_or(0)};
}

// Two rounds of SplitMix64. It is part of the schema, so it must never change.
FleetId id_of_pair(FleetId first, std::uint64_t second) {
  const auto scramble = [](std::uint64_t value) {
    value = (value ^ (value >> 30)) * 0xbf58476d1ce4e5b9;
    value = (value ^ (value >> 27)) * 0x94d049bb133111eb;
    return value ^ (value >> 31);
  };
  return FleetId{
      scramble(scramble(static_cast<std::uint64_t>(first) + 0x9e3779b97f4a7c15) + second)};
}

FleetId random_id() {
  std::random_device random;
  return FleetId{std::uniform_int_distribution<std::uint64_t>(1)(random)};
}

std::string check_server_url(std::string url) {
  url = trim(url);
  // The text is not repeated here, since it may hold the password.
  if (url.find_first_of("@?") != std::string::npos) {
    throw UsageError(
        "a server's URL shows in the list of processes, so it can't hold a user or parameters; set "
        "OPSAMPLE_FLEET_USER, and OPSAMPLE_FLEET_PASSWORD_FILE");
  }
  if (!lower_case(url).starts_with("http://") && !lower_case(url).starts_with("https://"))
    throw UsageError("a server is a URL such as https://HOST:8443 or http://HOST:8123, not '{}'",
                     url);
  return url.substr(0, url.find_last_not_of('/') + 1);
}

std::string sql_text(std::string_view text) {
  std::string literal = "'";
  for (const char byte : text)
    literal += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  return literal + "'";
}

void Connection::Release::operator()(void* handle) const { ::curl_easy_cleanup(handle); }

Connection::Connection(std::string url, const Credentials& credentials)
    : url_(check_server_url(std::move(url))), handle_(::curl_easy_init()) {
  CURL* curl = handle_.get();
  if (curl == nullptr) throw Error("cannot start libcurl");
  ::curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  ::curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kSecondsToConnect);
  ::curl_easy_setopt(curl, CURLOPT_TIMEOUT, kSecondsOfSilence);
  ::curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
  ::curl_easy_setopt(curl, CURLOPT_EXPECT_100_TIMEOUT_MS, 1L);
  ::curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, append_answer);
  if (!credentials.ca_file.empty())
    ::curl_easy_setopt(curl, CURLOPT_CAINFO, credentials.ca_file.c_str());
  if (credentials.user.empty() && credentials.password.empty()) return;
  ::curl_easy_setopt(curl, CURLOPT_USERNAME,
                     credentials.user.empty() ? "default" : credentials.user.c_str());
  ::curl_easy_setopt(curl, CURLOPT_PASSWORD, credentials.password.c_str());
}

std::string Connection::escaped(std::string_view text) const {
  const std::unique_ptr<char, decltype(&::curl_free)> result(
      ::curl_easy_escape(handle_.get(), text.data(), static_cast<int>(text.size())), ::curl_free);
  return result.get();
}

std::string Connection::select(const std::string& query, const IdSets& sets) {
  std::string parameters = "query=" + escaped(query + " FORMAT RowBinary");
  const auto is_used = [&](const auto& set) { return query.find(set.first) != std::string::npos; };
  if (std::ranges::none_of(sets, is_used)) {
    ::curl_easy_setopt(handle_.get(), CURLOPT_POSTFIELDSIZE_LARGE, curl_off_t{0});
    ::curl_easy_setopt(handle_.get(), CURLOPT_POSTFIELDS, "");
    return post(parameters);
  }
  const std::unique_ptr<curl_mime, decltype(&::curl_mime_free)> form(
      ::curl_mime_init(handle_.get()), ::curl_mime_free);
  for (const auto& [name, ids] : sets) {
    if (query.find(name) == std::string::npos) continue;
    // As text, in which nothing can pass for the end of a part. A set must not be empty, so each
    // begins with 1, which matches nothing: real ids are 64-bit hashes.
    std::string lines = "1\n";
    for (const FleetId id : ids) lines += std::to_string(static_cast<std::uint64_t>(id)) + "\n";
    curl_mimepart* part = ::curl_mime_addpart(form.get());
    ::curl_mime_name(part, name.c_str());
    ::curl_mime_filename(part, name.c_str());
    ::curl_mime_data(part, lines.data(), lines.size());
    parameters += fmt::format("&{}_types=UInt64", name);
  }
  ::curl_easy_setopt(handle_.get(), CURLOPT_MIMEPOST, form.get());
  return post(parameters);
}

std::int64_t Connection::number(const std::string& query) {
  std::int64_t value = 0;
  for_each_answer<std::int64_t>(select(query), [&](std::int64_t only) { value = only; });
  return value;
}

void Connection::execute(const std::string& statement, const std::string& lock) {
  ::curl_easy_setopt(handle_.get(), CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(statement.size()));
  ::curl_easy_setopt(handle_.get(), CURLOPT_POSTFIELDS, statement.data());
  post(lock.empty() ? "" : "query_id=" + escaped(lock), Effect::kWrites);
}

void Connection::insert(std::string_view table, std::string_view rows) {
  if (rows.empty()) return;
  ::curl_easy_setopt(handle_.get(), CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(rows.size()));
  ::curl_easy_setopt(handle_.get(), CURLOPT_POSTFIELDS, rows.data());
  post("query=" + escaped(fmt::format("INSERT INTO opsample.{} FORMAT RowBinary", table)),
       Effect::kWrites);
}

std::string Connection::post(const std::string& parameters, Effect effect) {
  CURL* curl = handle_.get();
  // If a connection that it has reused closes without a reply, libcurl silently sends the request
  // again. The rows would then be there twice.
  ::curl_easy_setopt(curl, CURLOPT_FRESH_CONNECT, effect == Effect::kWrites ? 1L : 0L);
  // Otherwise a query that fails halfway has a good status, and half of its rows.
  const std::string address =
      fmt::format("{}/?wait_end_of_query=1{}{}", url_, parameters.empty() ? "" : "&", parameters);
  std::string answer;
  ::curl_easy_setopt(curl, CURLOPT_URL, address.c_str());
  ::curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer);
  const CURLcode code = ::curl_easy_perform(curl);
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE) {
    throw Error(
        "cannot verify the certificate of {}; check its name, or set OPSAMPLE_FLEET_CA_FILE to "
        "that of its authority",
        url_);
  }
  if (code == CURLE_URL_MALFORMAT) throw UsageError("'{}' is not a valid URL", url_);
  if (code != CURLE_OK) {
    throw Unavailable(
        "no answer from {}: {}; check that ClickHouse runs there, with that HTTP port", url_,
        ::curl_easy_strerror(code));
  }
  long status = 0;
  ::curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  if (status != 200) reject(status, answer);
  return answer;
}

// The numbers are ClickHouse's error codes.
void Connection::reject(long status, std::string_view answer) const {
  constexpr std::size_t kLongestQuote = 300;
  const std::string_view prefix = "Code: ";
  int code = 0;
  if (answer.starts_with(prefix))
    std::from_chars(answer.data() + prefix.size(), answer.data() + answer.size(), code);
  if (is_any_of(code, {192, 193, 194, 195, 516}) || status == 401) {
    throw Error(
        "{} refused the user or the password; set OPSAMPLE_FLEET_USER, and "
        "OPSAMPLE_FLEET_PASSWORD_FILE",
        url_);
  }
  if (is_any_of(code, {60, 81}))
    throw Error("{0} has no tables of opsample's; run `opfleet init --server={0}`", url_);
  if (is_any_of(code, {164, 497}))
    throw Error("this account may only read at {}; set OPSAMPLE_FLEET_USER to one that writes",
                url_);
  const std::string_view quote = trim(answer.substr(0, std::min(answer.find('\n'), kLongestQuote)));
  if (status >= 500 || status == 408 || status == 429)
    throw Unavailable("{} failed with status {}: {}", url_, status, quote);
  throw Error("{} answered with status {}: {}; check that it is ClickHouse's HTTP port", url_,
              status, quote);
}

}  // namespace opsample
