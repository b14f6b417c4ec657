#include "opctl/operf/ssh_link.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>

#include "libsample/base/text.h"
#include "libsample/base/types.h"

namespace opsample {
namespace {

constexpr std::string_view kGreeting = "opsample-ready ";

// It reads a line for each heartbeat and each Ctrl-C, and cleans up at the end of its input or
// after a minute of silence. sshd gives the recording a process group of its own, and the file
// `pid` names it. The script has no line ends, since csh can't quote them.
constexpr std::string_view kLifeline =
    R"(d=$(mktemp -d) || exit; trap '' HUP PIPE; )"
    R"sh(tell() { [ -s "$d/pid" ] && kill -"$1" -"$(cat "$d/pid")" 2>/dev/null; }; )sh"
    R"(finish() { tell TERM; n=0; while tell 0 && [ $n -lt 5 ]; do sleep 1; n=$((n+1)); done; )"
    R"(tell KILL && sleep 1; rm -rf "$d"; exit; }; trap finish TERM; )"
    R"((n=0; while sleep 10 && [ -d "$d" ]; do n=$((n+1)); rm "$d/beat" && n=0; )"
    R"([ $n -lt 6 ] || kill $$; done) </dev/null >/dev/null 2>&1 & )"
    R"sh(echo; echo "opsample-ready $(uname -m) $(command -v operf >/dev/null; echo $?) $d"; )sh"
    R"(while read -r word; do : >"$d/beat"; [ -z "$word" ] || tell "$word"; done; finish)";

// A terminal's Ctrl-C reaches ssh too, which must live on to fetch the session.
void block_interrupts() {
  sigset_t set;
  ::sigemptyset(&set);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) ::sigaddset(&set, signal);
  ::pthread_sigmask(SIG_BLOCK, &set, nullptr);
}

}  // namespace

SshLink::SshLink(std::string host)
    : host_(std::move(host)), scratch_(std::filesystem::temp_directory_path()) {
  // A socket's path has 107 bytes, and ssh adds to it and expands some characters.
  constexpr std::size_t kLongestFolder = 80;
  if (local_folder().size() > kLongestFolder ||
      local_folder().find_first_of("%$") != std::string::npos)
    throw Error("ssh can't have its socket in {}; set TMPDIR to a short, plain path",
                local_folder());
  if (host_.empty() || host_.starts_with('-'))
    throw UsageError("--ssh takes [USER@]HOST, not '{}'; put ssh's options in ~/.ssh/config",
                     host_);
  auto ends = socket_pair();
  master_.emplace(command(true, {std::string(kLifeline)}), [&] {
    block_interrupts();
    ::dup2(ends.second.get(), STDIN_FILENO);
    ::dup2(ends.second.get(), STDOUT_FILENO);
  });
  if (master_->start() != 0) throw Error("--ssh needs ssh; install openssh-client");
  lifeline_ = std::move(ends.first);
  ends.second = Fd();
  const std::string greeting = read_greeting();
  std::string_view words = greeting;
  machine_ = take_word(words);
  has_operf_ = take_word(words) == "0";
  folder_ = trim(words);
  heartbeat_ = std::jthread([this](const std::stop_token& stop) { keep_alive(stop); });
}

SshLink::~SshLink() {
  heartbeat_ = {};
  ::shutdown(lifeline_.get(), SHUT_WR);
  constexpr int kMillisecondsToCleanUp = 10'000;
  pollfd closed{lifeline_.get(), POLLRDHUP, 0};
  ::poll(&closed, 1, kMillisecondsToCleanUp);
}

std::vector<std::string> SshLink::command(bool is_master,
                                          const std::vector<std::string>& words) const {
  // ssh joins its arguments for the login shell, so each is quoted here.
  std::string line = "exec sh -c";
  for (const std::string& word : words) line += " " + single_quoted(word);
  return {"ssh", "-T", is_master ? "-oControlMaster=yes" : "-oControlMaster=no",
          // If the master has gone, so has the folder, and a new connection would be of no use.
          is_master ? "-oServerAliveInterval=15" : "-oProxyCommand=false",
          is_master ? "-oControlPersist=no" : "-oLogLevel=QUIET", "-S", scratch_.path() + "/ssh",
          "--", host_, line};
}

// Start-up files may print anything before it.
std::string SshLink::read_greeting() {
  for (std::string line;;) {
    std::array polled{pollfd{lifeline_.get(), POLLIN, 0}, pollfd{signals_.fd(), POLLIN, 0}};
    ::poll(polled.data(), polled.size(), -1);
    if (signals_.take()) throw Error("interrupted while connecting to {}", host_);
    char byte = 0;
    if (::read(lifeline_.get(), &byte, 1) != 1)
      throw Error("cannot connect to {0}; check that `ssh {0} mktemp -d` works", host_);
    if (byte != '\n') {
      line += byte;
    } else if (line.starts_with(kGreeting)) {
      return line.substr(kGreeting.size());
    } else {
      line.clear();
    }
  }
}

void SshLink::keep_alive(const std::stop_token& stop) const {
  constexpr int kTickMilliseconds = 50;
  constexpr int kTicksInABeat = 100;
  for (int tick = 0; !stop.stop_requested(); ++tick) {
    pollfd signal{signals_.fd(), POLLIN, 0};
    ::poll(&signal, 1, kTickMilliseconds);
    const auto taken = signals_.take();
    if (!taken && tick % kTicksInABeat != 0) continue;
    const std::string_view line = !taken ? "\n" : taken->ssi_signo == SIGINT ? "INT\n" : "TERM\n";
    ::send(lifeline_.get(), line.data(), line.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
  }
}

int SshLink::run(const std::string& script, const std::vector<std::string>& words, const Fd& input,
                 const Fd& output) const {
  std::vector<std::string> all{script, folder_};
  all.insert(all.end(), words.begin(), words.end());
  Child ssh(command(false, all), [&] {
    block_interrupts();
    if (input) ::dup2(input.get(), STDIN_FILENO);
    if (output) ::dup2(output.get(), STDOUT_FILENO);
  });
  return ssh.start() == 0 ? ssh.wait().status : 127;
}

}  // namespace opsample
