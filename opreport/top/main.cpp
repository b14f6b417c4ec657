#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "libsample/base/signals.h"
#include "libsample/base/text.h"
#include "libsample/base/units.h"
#include "libsample/cli/console.h"
#include "libsample/cli/program.h"
#include "libsample/profile/frame_matcher.h"
#include "libsample/query/report_options.h"
#include "libsample/query/specifications.h"
#include "opreport/top/browser.h"
#include "opreport/top/feed.h"

namespace opsample {
namespace {

using namespace std::chrono_literals;

Syntax syntax() {
  Syntax syntax{
      .program = "optop",
      .usage = "[OPTION]... [COMMAND [ARGUMENT]...]",
      .summary =
          "Show the hottest functions of the last seconds, as they change. Press ? for the keys. "
          "If the output is not a terminal, it prints plain snapshots.",
      .groups =
          {{"What to show",
            {{"session-dir", 'd', "DIR", "the session of the daemon that is running there"},
             {"group-by", 0, "WHAT", "begin with symbol (the default), image, process or thread"},
             {"kernel", 0, "", "only the samples in the kernel"},
             {"user", 0, "", "only the samples in user space"},
             own_code_option(),
             frames_option(),
             {"window", 'w', "TIME", "how far back to look (5s)"},
             {"interval", 'i', "TIME", "between updates (1s)"},
             {"count", 'n', "N", "end after this many updates"},
             {"rows", 0, "N", "in each snapshot (20)"},
             {"search-dirs", 0, "DIRS", "also look here for sources"},
             {"debug-dirs", 0, "DIRS", "look here for debug files, in place of /usr/lib/debug"},
             {"demangle", 'D', "STYLE", "none, normal (the default), smart or short"}}}},
      .takes_command = true,
      .examples = {{"./program", "watch a command as it runs"},
                   {"--pid=1234 --own-code", "watch a running process's own code"}}};
  std::ranges::copy(feed_options(), std::back_inserter(syntax.groups));
  return syntax;
}

struct Pace {
  Nanoseconds interval;
  std::uint64_t updates;
  std::size_t rows;
};

// Returns whether a key is waiting. The end of input is SIGHUP's to tell.
bool wait_for(const SignalQueue& signals, int input, MonotonicTime deadline) {
  std::array watched{pollfd{signals.fd(), POLLIN, 0}, pollfd{input, POLLIN, 0}};
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
      std::clamp<Nanoseconds>(deadline - monotonic_now(), 0s, 1h));
  ::poll(watched.data(), watched.size(), static_cast<int>(wait.count()));
  if ((watched[1].revents & (POLLHUP | POLLERR)) != 0) throw Error("the terminal has gone");
  return watched[1].revents != 0;
}

void print_snapshots(Feed& feed, Browser& browser, Pace pace, const SignalQueue& signals) {
  bool goes_on = true;
  for (MonotonicTime next = monotonic_now(); goes_on && pace.updates-- > 0;) {
    next = std::max(next + pace.interval, monotonic_now());
    do {
      wait_for(signals, -1, next);
      if (const auto signal = signals.take(); signal && signal->ssi_signo != SIGWINCH) return;
    } while (monotonic_now() < next);
    goes_on = feed.refresh();
    browser.update(!goes_on);
    try {
      print(browser.snapshot(pace.rows));
    } catch (const Error&) {
      if (signals.take()) return;  // SIGPIPE: the reader has seen enough
      throw;
    }
  }
}

void browse(Feed& feed, Browser& browser, Pace pace, const SignalQueue& signals) {
  constexpr Nanoseconds kFirstUpdate = 300ms;
  Terminal terminal;
  browser.update(false);
  for (MonotonicTime next = monotonic_now() + std::min(pace.interval, kFirstUpdate);;) {
    terminal.show(browser.lines(terminal.height()));
    const bool has_key = wait_for(signals, STDIN_FILENO, next);
    while (const auto signal = signals.take()) {
      if (signal->ssi_signo != SIGWINCH) return;
      terminal.adapt_to_size();
    }
    while (const auto key = has_key ? terminal.take_key() : std::nullopt) {
      if (!browser.press(*key)) return;
    }
    if (monotonic_now() < next) continue;
    if (pace.updates-- == 0) return;
    browser.update(!feed.refresh());
    next = monotonic_now() + pace.interval;
  }
}

int run(const Arguments& arguments) {
  constexpr std::uint64_t kMost = 1'000'000'000;
  const Pace pace{
      parse_duration(arguments.value("interval").value_or("1s"), "--interval"),
      parse_count(arguments.value("count").value_or(std::to_string(kMost)), "--count", 1, kMost),
      parse_count(arguments.value("rows").value_or("20"), "--rows", 1, kMost)};
  const Nanoseconds window = parse_duration(arguments.value("window").value_or("5s"), "--window");
  const Query first{
      static_cast<Subject>(choose(arguments.value("group-by").value_or("symbol"), "--group-by",
                                  {"symbol", "image", "process", "thread"}))};
  Selection chosen;
  read_privilege_levels(arguments, chosen);
  const Focus focus{.time = {},
                    .kernel = chosen.kernel,
                    .user = chosen.user,
                    .first_kind = arguments.has("off-cpu")    ? EventKind::kWaits
                                  : arguments.has("heap")     ? EventKind::kLiveBytes
                                  : arguments.has("syscalls") ? EventKind::kSyscalls
                                                              : EventKind::kSamples,
                    .own_code = arguments.has("own-code"),
                    .own_code_pattern = arguments.value("own-code").value_or("")};
  const FrameMatcher refuses_a_bad_pattern({focus.own_code_pattern}, "--own-code");
  const ShownFrames frames = read_frames(arguments).value_or(ShownFrames::kMixed);
  SourcePaths sources;
  Naming naming = read_naming(arguments, sources);
  const bool is_interactive = ::isatty(STDOUT_FILENO) != 0 && ::isatty(STDIN_FILENO) != 0 &&
                              environment("TERM").value_or("dumb") != "dumb";

  Feed feed(arguments, is_interactive);
  // After the command has been started, which would inherit the blocking.
  const SignalQueue signals{SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGWINCH};
  if (!feed.is_temporary()) notice(fmt::format("using {}", feed.session_file()));
  ScreenMaker maker(feed.session_file(), std::move(naming), std::move(sources), frames);
  Browser browser(maker, first, focus, window);
  (is_interactive ? browse : print_snapshots)(feed, browser, pace, signals);
  return 0;
}

}  // namespace

}  // namespace opsample

int main(int argc, char** argv) {
  return opsample::run_program(argc, argv, opsample::syntax(), opsample::run);
}
