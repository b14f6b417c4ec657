#include <unistd.h>

#include <algorithm>
#include <random>
#include <thread>

#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/query/find_sessions.h"
#include "libsample/store/session_paths.h"
#include "opfleet/fetch/fetch.h"
#include "opfleet/push/pusher.h"
#include "opfleet/upkeep/expire.h"
#include "opfleet/upkeep/roll_up.h"
#include "opfleet/upkeep/status.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

Syntax syntax() {
  return {
      .program = "opfleet",
      .usage = "init|push|status|roll-up|expire|fetch --server=URL [OPTION]...",
      .summary =
          "Keep many hosts' samples in ClickHouse, for `opreport --fleet=URL`. init makes the "
          "tables, push sends this host's samples, status lists the hosts, roll-up keeps reports "
          "quick, expire drops old samples, and fetch writes a selection as a session.",
      .groups =
          {{"For all",
            {{"server", 0, "URL",
              "ClickHouse's HTTP port; for init, each shard. The account comes from "
              "$OPSAMPLE_FLEET_USER and $OPSAMPLE_FLEET_PASSWORD_FILE"},
             other_spelling({"fleet", 0, "URL"}, "server")}},
           {"For push, which also takes the names of saved sessions to send",
            {{"session-dir", 'd', "DIR", "the session folder (else as in opreport)"},
             {"once", 0, "", "send what there is, and exit; roll-up takes it too"},
             {"interval", 0, "TIME", "between pushes (1m), or between roll-ups (10m)"},
             {"host-name", 0, "NAME", "the name to store the samples under (this machine's)"},
             {"label", 0, "KEY=VALUE", "what to select and compare them by; repeat it for more"},
             {"files", 0, "WHICH",
              "what is sent for names and lines: all (programs and kept sources), images or "
              "none"},
             {"command-lines", 0, "", "send processes' arguments too, which may hold secrets"}}},
           {"For status", {{"format", 0, "FORMAT", "text or json"}}},
           {"For expire",
            {{"older-than", 0, "TIME", "an age such as 30d, or a date"},
             other_spelling({"keep", 0, "TIME"}, "older-than")}},
           fetch_options()},
      .help_without_arguments = true,
      .examples = {
          {"init --server=http://db:8123", "make the tables, once"},
          {"push --server=http://db:8123 --label=release=1.4", "keep sending this host's samples"},
          {"expire --server=http://db:8123 --older-than=30d", "drop old samples"}}};
}

Credentials read_credentials() {
  Credentials credentials{environment("OPSAMPLE_FLEET_USER").value_or(""),
                          environment("OPSAMPLE_FLEET_PASSWORD").value_or(""),
                          environment("OPSAMPLE_FLEET_CA_FILE").value_or("")};
  const auto path = environment("OPSAMPLE_FLEET_PASSWORD_FILE");
  if (!path) return credentials;
  const Fd file = open_at(AT_FDCWD, *path, O_RDONLY);
  if (!file) throw errno_error("cannot read OPSAMPLE_FLEET_PASSWORD_FILE, {}", *path);
  const std::string text = read_all(file, 4096).value_or("");
  credentials.password = trim(
      std::string_view(text).substr(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0));
  if (credentials.password.empty() ||
      credentials.password.find_first_of("\r\n") != std::string::npos)
    throw Error("{} must hold the password alone, on one line", *path);
  return credentials;
}

std::string checked_name(std::string text, std::string_view option) {
  constexpr std::size_t kLongest = 255;
  if (text.empty() || text.size() > kLongest || printable(text) != text)
    throw UsageError("{} takes 1 to {} bytes of UTF-8, with no control characters", option,
                     kLongest);
  return text;
}

PushOptions read_push_options(const Arguments& arguments) {
  PushOptions options;
  options.follows = !arguments.has("once");
  options.saved_sessions.assign(arguments.operands().begin() + 1, arguments.operands().end());
  for (std::string& name : options.saved_sessions) {
    if (name.starts_with("session:")) name.erase(0, name.find(':') + 1);
  }
  const auto folder = chosen_directory(arguments.value("session-dir"));
  // A service may start before the daemon has made its session.
  if (!folder || !options.follows || !options.saved_sessions.empty()) {
    options.folder = std::filesystem::path(
                         find_sessions({.folder = folder, .names = options.saved_sessions}).front())
                         .parent_path();
  } else if (options.folder = *folder; !open_directory(*folder)) {
    notice(errno_error("warning: waiting for {}", *folder).what());
  }
  std::array<char, HOST_NAME_MAX + 1> host{};
  ::gethostname(host.data(), HOST_NAME_MAX);
  Sender& sender = options.sender;
  sender.host = checked_name(arguments.value("host-name").value_or(host.data()), "--host-name");
  sender.with_commands = arguments.has("command-lines");
  sender.folder = id_of_text(
      std::filesystem::weakly_canonical(std::filesystem::absolute(options.folder) / "x").native());
  std::map<std::string, std::string> labels;
  for (const std::string& label : arguments.values("label")) {
    const std::size_t equals = checked_name(label, "--label").find('=');
    if (equals == 0 || equals == std::string::npos)
      throw UsageError("--label takes KEY=VALUE, such as release=1.4, not '{}'", label);
    if (labels.try_emplace(label.substr(0, equals), label).first->second != label)
      throw UsageError("the label {} has two values; give one", label.substr(0, equals));
  }
  for (const auto& [key, label] : labels) sender.labels += label + "\n";
  options.files = static_cast<SentFiles>(
      choose(arguments.value("files").value_or("all"), "--files", {"all", "images", "none"}));
  return options;
}

// Runs `work` until the process is killed, which is safe at any moment. While the server is away it
// waits longer each time, and by chance, so that a thousand hosts don't all come back at once.
[[noreturn]] void repeat(Nanoseconds interval, const std::function<void()>& work) {
  std::random_device random;
  const Nanoseconds longest = std::clamp<Nanoseconds>(5 * interval, 2s, 5min);
  bool has_worked = false;
  for (Nanoseconds pause{};;) {
    try {
      work();
      has_worked = true;
      if (std::exchange(pause, {}) != Nanoseconds{}) notice("it works again");
      std::this_thread::sleep_for(interval);
    } catch (const Error& error) {
      // At the start, a wrong password or URL is the user's to fix.
      if (!has_worked && dynamic_cast<const Unavailable*>(&error) == nullptr) throw;
      if (pause == Nanoseconds{}) notice(fmt::format("warning: {}; trying again", error.what()));
      pause = std::clamp<Nanoseconds>(2 * pause, 250ms, longest);
      std::this_thread::sleep_for(pause * std::uniform_real_distribution(0.5, 1.0)(random));
    }
  }
}

Nanoseconds interval_of(const Arguments& arguments, const char* usual) {
  return parse_duration(arguments.value("interval").value_or(usual), "--interval");
}

void push(const Arguments& arguments, const std::string& url, const Credentials& credentials) {
  Pusher pusher(read_push_options(arguments));
  const auto push_all = [&] {
    try {
      Fleet fleet(url, credentials);
      return pusher.push(fleet);
    } catch (const Error&) {
      pusher.forget();
      throw;
    }
  };
  if (!arguments.has("once")) repeat(interval_of(arguments, "1m"), push_all);
  for (int tries_left = 3;; --tries_left) {
    try {
      return notice(
          fmt::format("sent {}", counted(static_cast<std::uint64_t>(push_all()), "sample")));
    } catch (const Unavailable&) {
      if (tries_left == 0) throw;
      std::this_thread::sleep_for(250ms);
    }
  }
}

WallTime read_expiry(const Arguments& arguments) {
  const auto text = arguments.value("older-than");
  if (!text) throw UsageError("say what to drop, as with --older-than=30d");
  // "+30d", "-30d" and "30d ago" are all the same age.
  std::string_view span = trim(*text);
  if (span.starts_with('-') || span.starts_with('+')) span.remove_prefix(1);
  span = span.substr(0, lower_case(span).rfind(" ago"));
  if (has_doubtful_unit(span)) {
    throw UsageError(
        "--older-than takes an age with its unit (s, min, h or d), such as 30d, or a date; not "
        "'{}'",
        *text);
  }
  const WallTime now = wall_now();
  const auto age = read_duration(span);
  const WallTime time =
      age ? now - *age : Moment::parse(*text, "--older-than").within({now - 24h, now});
  if (time > wall_now())
    throw UsageError("--older-than={} would drop samples that are still to come; give a past time",
                     *text);
  return std::max(time, WallTime{});
}

// The command's name. Throws for an option that belongs to another.
std::string read_command(const Arguments& arguments) {
  std::vector<std::string> of_fetch{"label"};
  for (const Option& option : fetch_options().options) of_fetch.emplace_back(option.name);
  const std::map<std::string, std::vector<std::string>> commands{
      {"init", {}},
      {"push", {"session-dir", "once", "interval", "host-name", "label", "files", "command-lines"}},
      {"status", {"format"}},
      {"roll-up", {"once", "interval"}},
      {"expire", {"older-than"}},
      {"fetch", of_fetch}};
  const std::vector<std::string>& words = arguments.operands();
  const auto command = commands.find(words.empty() ? "" : lower_case(words.front()));
  if (command == commands.end())
    throw UsageError("give a command: init, push, status, roll-up, expire or fetch");
  if (words.size() > 1 && command->first != "push")
    throw UsageError("{} takes only options, such as --server=URL", command->first);
  for (const auto& [name, value, position] : arguments.options()) {
    if (name != "server" && std::ranges::count(command->second, name) == 0)
      throw UsageError("--{} is not for {}; leave it out", name, command->first);
  }
  return command->first;
}

int run(const Arguments& arguments) {
  const std::string command = read_command(arguments);
  std::vector<std::string> urls = arguments.list("server");
  if (urls.empty()) throw UsageError("say where ClickHouse is, as with --server=http://HOST:8123");
  for (std::string& url : urls) url = check_server_url(url);
  const Credentials credentials = read_credentials();
  const auto connect = [&] { return Fleet(urls.front(), credentials); };
  if (command == "init") {
    Fleet::create(urls, credentials);
    notice(fmt::format("version {} of the tables is ready on {}", kSchemaVersion,
                       counted(connect().shards().size(), "shard")));
  } else if (command == "push") {
    push(arguments, urls.front(), credentials);
  } else if (command == "status") {
    const bool as_json =
        choose(arguments.value("format").value_or("text"), "--format", {"text", "json"}) == 1;
    Fleet fleet = connect();
    print(fleet_status(fleet, as_json));
  } else if (command == "roll-up") {
    const auto roll_up_all = [&] {
      Fleet fleet = connect();
      return roll_up(fleet);
    };
    if (!arguments.has("once")) repeat(interval_of(arguments, "10m"), roll_up_all);
    notice(fmt::format("batches added up: {}", roll_up_all()));
  } else if (command == "expire") {
    const WallTime time = read_expiry(arguments);
    Fleet fleet = connect();
    expire(fleet, time);
    notice(fmt::format("dropped the samples before {}", format_local_time(time)));
  } else {
    const FetchRequest request = read_fetch_request(arguments);
    Fleet fleet = connect();
    for (const std::string& line : fetch_session(fleet, request)) print(printable(line) + "\n");
  }
  return 0;
}

}  // namespace
}  // namespace opsample

int main(int argc, char** argv) {
  return opsample::run_program(argc, argv, opsample::syntax(), opsample::run);
}
