#include "opreport/top/terminal.h"

#define NCURSES_NOMACROS  // they would take names such as `erase` and `move`
#include <curses.h>
#include <langinfo.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <array>
#include <clocale>
#include <csignal>

#include "config.h"
#include "libsample/base/error.h"
#include "libsample/base/text.h"
#include "libsample/cli/console.h"

namespace opsample {
namespace {

constexpr std::array kFatalSignals{SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};
constexpr short kHotPair = 1;
constexpr short kWarmPair = 2;

void give_back_and_die(int signal) {
  ::endwin();  // NOLINT(bugprone-signal-handler): the process is lost anyway
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

Terminal::Terminal() {
  std::setlocale(LC_CTYPE, "");
#ifdef OPSAMPLE_STATIC
  // Any other encoding needs a module of the system's C library, which may be another release.
  if (std::string_view(::nl_langinfo(CODESET)) != "UTF-8") std::setlocale(LC_CTYPE, "C");
#endif
  screen_ = ::newterm(nullptr, stdout, stdin);
  if (screen_ == nullptr)
    throw Error(
        "the terminal type '{}' is not known; set TERM, or pipe the output for plain snapshots",
        environment("TERM").value_or(""));
  for (const int signal : kFatalSignals) std::signal(signal, give_back_and_die);
  ::cbreak();
  ::noecho();
  ::keypad(stdscr, true);
  ::nodelay(stdscr, true);
  ::set_escdelay(25);
  ::curs_set(0);
  has_colour_ = wants_colour() && ::start_color() == OK && ::use_default_colors() == OK;
  ::init_pair(kHotPair, COLOR_RED, -1);
  ::init_pair(kWarmPair, COLOR_YELLOW, -1);
}

Terminal::~Terminal() {
  ::endwin();
  for (const int signal : kFatalSignals) std::signal(signal, SIG_DFL);
  ::delscreen(screen_);
}

std::size_t Terminal::height() const { return static_cast<std::size_t>(LINES); }

void Terminal::adapt_to_size() {
  if (winsize size{}; ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
    ::resizeterm(size.ws_row, size.ws_col);
  ::clearok(stdscr, true);
}

std::optional<Key> Terminal::take_key() {
  constexpr int kDelete = 127;
  switch (const int key = ::wgetch(stdscr)) {
    case ERR: return std::nullopt;
    case KEY_UP: return Key::kUp;
    case KEY_DOWN: return Key::kDown;
    case KEY_LEFT: return Key::kLeft;
    case KEY_RIGHT: return Key::kRight;
    case KEY_PPAGE: return Key::kPageUp;
    case KEY_NPAGE: return Key::kPageDown;
    case KEY_HOME: return Key::kHome;
    case KEY_END: return Key::kEnd;
    case KEY_ENTER: return Key::kEnter;
    case KEY_BACKSPACE:
    case kDelete:
    case '\b': return Key::kBackspace;
    default: return Key{key};
  }
}

void Terminal::show(const std::vector<std::pair<std::string, Style>>& lines) {
  ::werase(stdscr);
  for (int row = 0; row < std::min(static_cast<int>(lines.size()), LINES); ++row) {
    const auto& [text, style] = lines[static_cast<std::size_t>(row)];
    ::wmove(stdscr, row, 0);
    ::wclrtobot(stdscr);  // what the line above has spilled
    ::waddstr(stdscr, as_utf8(text).c_str());
    const attr_t look = style == Style::kBar                            ? A_REVERSE
                        : style == Style::kBold || style == Style::kHot ? A_BOLD
                                                                        : A_NORMAL;
    const int pair = !has_colour_            ? 0
                     : style == Style::kHot  ? kHotPair
                     : style == Style::kWarm ? kWarmPair
                                             : 0;
    ::wmove(stdscr, row, 0);
    ::wchgat(stdscr, -1, look, static_cast<short>(pair), nullptr);
  }
  ::wrefresh(stdscr);
}

}  // namespace opsample
